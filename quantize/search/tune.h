#pragma once

#include "quantize/scheme/scheme.h"
#include "quantize/statistics/observe.h"

namespace knap::quantize {

// For each INT8 convolution under the scheme's ranges: weights rounded for the least output error
// on the calibration data, and a bias that cancels the mean error, that of the input's rounding
// too.
std::map<ir::ValueId, TunedWeights> tune_weights(const ir::Graph& graph, const Scheme& scheme,
                                                 const Calibration& data, Log& log);

}  // namespace knap::quantize
