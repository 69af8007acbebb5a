// Warnings for calibration data that looks wrong for the model.
#pragma once

#include "quantize/analysis/trial.h"
#include "quantize/statistics/calibrate.h"

namespace knap::quantize {

// Before calibration, from the flags and the trial's samples.
void check_samples(const ir::Graph& graph, const Calibration& data, const Trial& trial, Log& log);

// After it.
void check_statistics(const ir::Graph& graph, const Statistics& statistics, Log& log);

}  // namespace knap::quantize
