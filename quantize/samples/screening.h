// Which samples calibrate, and which of them errors are measured on.
#pragma once

#include "quantize/statistics/observe.h"

namespace knap::quantize {

// One sample far larger than the rest would set every range. Unless told to keep all, this sets
// such samples aside with a warning, and refuses a set that is in two different units.
Calibration screened_samples(const std::string& path, const ir::Graph& graph,
                             const import::ImageOptions& options, bool keep_all, Log& log);

// Chooses a quarter of those to measure on, and at most 16, unless they are very few.
void hold_back(Calibration& data);

// At most `count` of those to measure on, evenly spread.
SampleList samples_to_measure(const Calibration& data, size_t count);

}  // namespace knap::quantize
