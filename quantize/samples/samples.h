// Reading calibration files as the inputs of a model.
#pragma once

#include "quantize/samples/calibration.h"
#include "runtime/io/array.h"

namespace knap::quantize {

// Where the input takes pictures: the axis of its channels.
std::optional<int> picture_axis(const fb::PortT& port);

// Pictures are fitted to their input, and repeated if they are too few for its batch.
std::vector<io::Array> read_inputs(const Calibration& data, const std::vector<std::string>& files,
                                   const std::vector<std::unique_ptr<fb::PortT>>& ports);

std::vector<std::unique_ptr<fb::PortT>> input_ports(const ir::Graph& graph);

}  // namespace knap::quantize
