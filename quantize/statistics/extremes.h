#pragma once

#include <map>

#include "quantize/statistics/observe.h"
#include "quantize/statistics/ranges.h"

namespace knap::quantize {

// For each channel of a value with four axes, and otherwise for all of it. They reach to zero.
using Extremes = std::map<ir::ValueId, std::vector<Range>>;

// Refuses NaN or infinity in a watched value.
Extremes measure_extremes(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
                          const Calibration& data, Log& log);

}  // namespace knap::quantize
