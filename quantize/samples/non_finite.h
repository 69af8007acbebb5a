// Finding what is to blame for NaN or infinity: a weight, a sample, or a node's arithmetic.
#pragma once

#include "quantize/statistics/observe.h"

namespace knap::quantize {

// Refuses weights that no sample could make finite. Elsewhere infinity is allowed, as in a mask.
void check_weights(const ir::Graph& graph, const std::set<ir::ValueId>& float_layers);

// For a value that holds NaN or infinity with this sample.
[[noreturn]] void blame_non_finite(const ir::Graph& graph, ir::ValueId value,
                                   const Calibration& data, size_t sample);

}  // namespace knap::quantize
