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
  // Of a convolution that is INT8, or was before the repair: how far it alone takes the outputs
  // from float, as a share of their limit.
  std::optional<double> harm = {};
  bool repaired = false;
  std::string mend = {};  // flags for a shell, if any would help
};

struct Choice {
  size_t widened = 0;  // layers
  double microseconds = 0, harm = 0;
  std::string command;
};

struct Analysis {
  std::string model, target;
  size_t samples = 0;
  quantize::Verdict outputs;
  std::vector<AnalyzedLayer> layers;  // worst first
  std::vector<Layer> steps;           // conversions and copies too
  // For calibrated INT8: this build, then dearer and more accurate ones.
  std::vector<Choice> choices;

  // The cheapest that helps clearly, if there is one.
  const Choice* advice() const;
};

// On at most `samples` of the calibration data, which must be given, spread evenly over it.
// `command` compiles with the same options.
Analysis analyze(CompileOptions options, size_t samples, const std::string& command, Log& log);

}  // namespace knap::tools
