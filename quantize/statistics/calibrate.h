#pragma once

#include <map>

#include "quantize/statistics/histogram.h"
#include "quantize/statistics/importance.h"
#include "quantize/statistics/observe.h"

namespace knap::quantize {

using Statistics = std::map<ir::ValueId, Histogram>;

// Refuses NaN or infinity in a watched value.
Statistics calibrate(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
                     const Calibration& data, Log& log, const Importance& importance = {});

}  // namespace knap::quantize
