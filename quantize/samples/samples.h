// Reading one calibration file as one input of a model.
#pragma once

#include <string>

#include "compiler/import/image_inputs.h"
#include "runtime/io/array.h"

namespace knap::quantize {

// A picture is fitted to the input, and repeated to fill its batch.
io::Array read_sample(const std::string& path, const fb::PortT& port,
                      const import::ImageOptions& options);

}  // namespace knap::quantize
