#include "quantize/analysis/trial.h"

#include <charconv>
#include <cmath>

#include "compiler/partition/conversions.h"
#include "compiler/plan/assemble.h"
#include "compiler/text.h"
#include "quantize/samples/sample_order.h"
#include "quantize/samples/samples.h"
#include "quantize/samples/screening.h"

namespace knap::quantize {
namespace {

std::vector<io::Array> outputs_for(Executor& executor, const std::vector<io::Array>& inputs) {
  std::vector<io::Array> outputs = io::arrays_for(executor.program().plan().outputs);
  io::run(executor, inputs, outputs);
  for (io::Array& output : outputs) {
    if (output.type.type == Type::F16) output = io::converted(std::move(output), Type::F32);
  }
  return outputs;
}

std::span<const float> floats_in(const io::Array& array) {
  return {array.view().as<float>(), static_cast<size_t>(array.type.shape.count())};
}

}  // namespace

Executor executor_for(ir::Graph& lowered) {
  return Executor(plan::program_of(plan::assemble(lowered)), 0);
}

std::string Loss::text() const {
  return join_text(part, ": ",
                   rounded_text(100 * (unit == kPlainUnit ? figure : std::min(figure, 1.0))), "% ",
                   unit);
}

OutputError Verdict::worst_error() const {
  return errors.empty() ? OutputError{} : std::ranges::max(errors, {}, &OutputError::error);
}

double Verdict::share_of(double Limits::*limit) const {
  double largest = 0;
  for (const Loss& loss : losses) largest = std::max(largest, loss.figure / (loss.limits.*limit));
  return largest;
}

double Verdict::harm() const {
  // An output that is not finite is as bad as any, and leaves the sum a number.
  constexpr double kWorst = 1e3;
  double sum = 0;
  for (const Loss& loss : losses)
    sum += std::pow(std::min(loss.figure / loss.limits.wanted, kWorst), 2);
  return sum;
}

Trial::Trial(ir::Graph original, const Calibration& data, size_t samples)
    : files_(data.held_back), held_back_(files_.size()) {
  if (samples > held_back_)
    std::ranges::copy(samples_to_measure(data.without_held_back(), samples - held_back_),
                      std::back_inserter(files_));
  ir::Graph lowered = original;
  partition::lay_out(lowered);
  Executor executor = executor_for(lowered);
  for (const std::vector<std::string>& files : files_) {
    inputs_.push_back(read_inputs(data, files, executor.program().plan().inputs));
    sizes_.push_back(size_of(inputs_.back()));
    outputs_.push_back(outputs_for(executor, inputs_.back()));
  }
  for (const ir::Port& port : original.outputs()) {
    std::vector<Values> exact;
    for (const std::vector<io::Array>& sample : outputs_) {
      if (sample[names_.size()].type.type == Type::F32)
        exact.push_back(floats_in(sample[names_.size()]));
    }
    measures_.push_back(exact.empty() ? std::vector<Measure>()
                                      : measures_for(original, port.value, exact));
    names_.push_back(port.name);
  }
}

struct Trial::Findings {
  Closeness closeness;
  std::vector<std::vector<Tally>> tallies;  // by measure, then by sample
  size_t samples = 0;
};

Verdict Trial::judge(ir::Graph lowered, size_t samples) const {
  Executor executor = executor_for(lowered);
  std::map<size_t, Findings> by_output;
  for (size_t sample = 0; sample < std::min(samples, inputs_.size()); ++sample) {
    const std::vector<io::Array> actual = outputs_for(executor, inputs_[sample]);
    for (size_t i = 0; i < actual.size(); ++i) {
      if (actual[i].type.type != Type::F32) continue;
      const Values got = floats_in(actual[i]), wanted = floats_in(outputs_[sample][i]);
      Findings& findings =
          by_output.try_emplace(i, Findings{Closeness(actual[i].type.shape)}).first->second;
      findings.closeness.add(got, wanted);
      findings.tallies.resize(measures_[i].size());
      for (size_t m = 0; m < measures_[i].size(); ++m)
        findings.tallies[m].push_back(measures_[i][m].tally(got, wanted));
      ++findings.samples;
    }
  }
  Verdict verdict;
  for (const auto& [output, findings] : by_output) add_verdict(output, findings, verdict);
  return verdict;
}

// A figure is the worse of those on the held-back samples and on all.
void Trial::add_verdict(size_t output, const Findings& findings, Verdict& verdict) const {
  const size_t held_back = std::min(held_back_, findings.samples);
  bool is_finite = true;
  for (const PartError& part :
       findings.closeness.parts(std::span(sizes_).first(findings.samples))) {
    const auto worst = std::ranges::max_element(part.errors);
    const std::string name =
        join_text(names_[output], part.channels.empty() ? "" : ", channels ", part.channels);
    verdict.errors.push_back({name, std::max(*worst, part.average), part.average,
                              joined(files_[worst - part.errors.begin()], " ")});
    is_finite &= std::isfinite(*worst);
    if (!measures_[output].empty()) continue;
    double squares = 0;
    for (const double error : std::span(part.errors).first(held_back))
      squares += error * error / static_cast<double>(held_back);
    verdict.losses.push_back({name, kPlainUnit, std::max(part.average, std::sqrt(squares))});
  }
  for (size_t m = 0; m < measures_[output].size(); ++m) {
    const Measure& measure = measures_[output][m];
    double figure = is_finite ? 0 : HUGE_VAL;
    Tally sum;
    for (size_t count = 1; count <= findings.samples; ++count) {
      sum.part += findings.tallies[m][count - 1].part;
      sum.whole += findings.tallies[m][count - 1].whole;
      if (sum.whole > 0 && (count == held_back || count == findings.samples))
        figure = std::max(figure, measure.figure(sum.part / sum.whole));
    }
    verdict.losses.push_back({names_[output], measure.unit, figure, measure.limits});
  }
}

double work_of(const ir::Graph& graph) {
  // Making a value takes about as long as this many multiplies.
  constexpr double kValueCost = 200;
  double work = 1;
  for (const ir::Port& port : graph.inputs())
    work += kValueCost * static_cast<double>(graph[port.value].shape.count());
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    const int64_t depth =
        node.as<fb::ConvT>() != nullptr ? graph[node.inputs[1]].shape.count(1, 4) : 0;
    work += static_cast<double>(graph[node.outputs[0]].shape.count()) *
            (kValueCost + static_cast<double>(depth));
  }
  return work;
}

double trial_work(const ir::Graph& graph, size_t samples) {
  // Preparing a weight, and a node, takes about as long as this many multiplies.
  constexpr double kWeightCost = 1000, kNodeCost = 1e7;
  double work = static_cast<double>(samples) * work_of(graph);
  for (const ir::NodeId id : graph.order()) {
    work += kNodeCost;
    if (graph[id].as<fb::ConvT>() != nullptr)
      work += kWeightCost * static_cast<double>(graph[graph[id].inputs[1]].shape.count());
  }
  return work;
}

size_t quick_trial_size(const ir::Graph& graph) {
  return static_cast<size_t>(std::clamp(8e9 / work_of(graph), 4.0, 32.0));
}

std::string rounded_text(double number) {
  std::array<char, 32> text{};
  return {text.data(),
          std::to_chars(text.begin(), text.end(), number, std::chars_format::general, 3).ptr};
}

}  // namespace knap::quantize
