// Runs a lowered graph on a few calibration samples, and compares its outputs with float.
#pragma once

#include "quantize/analysis/closeness.h"
#include "quantize/statistics/observe.h"
#include "runtime/io/array.h"

namespace knap::quantize {

struct OutputError {
  std::string part;         // as in "output 'y', channels 0-3"
  double error = 0;         // on the worst sample, and no less than the average
  double average = 0;       // over the samples
  std::string sample = {};  // the worst one's files
};

Executor executor_for(ir::Graph& lowered);

class Trial {
 public:
  // Takes at most `samples` of those to measure on.
  Trial(ir::Graph original, const Calibration& data, size_t samples);

  // For each part of each output. Outputs that are not floating-point have no parts.
  std::vector<OutputError> errors(ir::Graph lowered, size_t samples = SIZE_MAX) const;
  size_t sample_count() const { return inputs_.size(); }
  // By sample, then by input.
  const std::vector<std::vector<io::Array>>& inputs() const { return inputs_; }

 private:
  SampleList files_;
  std::vector<int> sizes_;
  std::vector<std::vector<io::Array>> inputs_, outputs_;
};

// How many samples a trial of this graph can run in about a second: from 4 to 32.
size_t quick_trial_size(const ir::Graph& graph);

OutputError worst_of(const std::vector<OutputError>& errors);

// Three significant digits.
std::string rounded_text(double number);

}  // namespace knap::quantize
