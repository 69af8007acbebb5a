// What `knapper analyze` finds out, joined with the steps of the model that would ship.
#pragma once

#include "quantize/analysis/layer_errors.h"
#include "quantize/analysis/trial.h"
#include "tools/common/report.h"
#include "tools/pipeline.h"

namespace knap::tools {

struct AnalyzedLayer {
  quantize::LayerError error;
  size_t position = 0;  // in running order
  // Without a device if it needs no step, as a view does. On the CPU, the estimate is the time
  // that the step took on this machine.
  Layer step;
  std::string mend;  // flags for a shell, if any would help
};

struct Analysis {
  std::string model, target;
  size_t samples = 0;
  std::vector<quantize::OutputError> outputs;
  std::vector<AnalyzedLayer> layers;  // worst first
  std::vector<Layer> steps;           // conversions and copies too
};

// On at most `samples` of the calibration data, which must be given, spread evenly over it.
Analysis analyze(CompileOptions options, size_t samples, Log& log);

}  // namespace knap::tools
