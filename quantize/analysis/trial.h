// Runs a lowered graph on a few calibration samples, and compares its outputs with float.
#pragma once

#include "quantize/analysis/closeness.h"
#include "quantize/analysis/measures.h"
#include "quantize/statistics/observe.h"
#include "runtime/io/array.h"

namespace knap::quantize {

// Relative RMS.
struct OutputError {
  std::string part;         // as in "output 'y', channels 0-3"
  double error = 0;         // on the worst sample, and no less than the average
  double average = 0;       // over the samples
  std::string sample = {};  // the worst one's files
};

// What a user would lose of an output, by the measure of its kind.
struct Loss {
  std::string part, unit;
  double figure = 0;
  Limits limits = kPlainLimits;

  std::string text() const;
};

struct Verdict {
  std::vector<OutputError> errors;
  std::vector<Loss> losses;

  OutputError worst_error() const;
  // The largest share of such a limit.
  double share_of(double Limits::*limit) const;
  // The squared shares of the wanted limits. Those of independent errors add up.
  double harm() const;
};

Executor executor_for(ir::Graph& lowered);

class Trial {
 public:
  // The held-back samples, then others to measure on, up to `samples`. The outputs' names are how
  // messages call them.
  Trial(ir::Graph original, const Calibration& data, size_t samples);

  // On the first samples. Outputs that are not floating-point are not judged.
  Verdict judge(ir::Graph lowered, size_t samples = SIZE_MAX) const;
  size_t sample_count() const { return inputs_.size(); }
  size_t held_back_count() const { return held_back_; }
  // By sample, then by input.
  const std::vector<std::vector<io::Array>>& inputs() const { return inputs_; }

 private:
  struct Findings;
  void add_verdict(size_t output, const Findings& findings, Verdict& verdict) const;

  SampleList files_;
  size_t held_back_;
  std::vector<int> sizes_;
  std::vector<std::vector<io::Array>> inputs_, outputs_;
  // By output.
  std::vector<std::string> names_;
  std::vector<std::vector<Measure>> measures_;
};

// What one run takes, counted in multiplies.
double work_of(const ir::Graph& graph);
// With the preparation of the weights.
double trial_work(const ir::Graph& graph, size_t samples);
// How many samples a trial of this graph can run in about a second: from 4 to 32.
size_t quick_trial_size(const ir::Graph& graph);

// Three significant digits.
std::string rounded_text(double number);

}  // namespace knap::quantize
