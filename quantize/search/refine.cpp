#include "quantize/search/refine.h"

#include "quantize/analysis/trial.h"
#include "quantize/rewrite/rewrite.h"
#include "quantize/samples/screening.h"

namespace knap::quantize {
namespace {

// With fewer samples it would fit chance.
constexpr int64_t kMinSamples = 16;
constexpr int64_t kMaxSamples = 32;
constexpr int64_t kMaxHeldBytes = 400'000'000;
constexpr int64_t kMaxTrials = 32;
constexpr double kMaxMultiplies = 3e12;
// Quantising a weight takes about as long as this many multiplies.
constexpr double kWeightCost = 10'000;
constexpr double kLoose = kClippingWeight * 8;
constexpr double kTight = kClippingWeight / 4;

int64_t affordable_samples(const ir::Graph& graph, const Calibration& data) {
  int64_t bytes = 1;
  for (const auto* ports : {&graph.inputs(), &graph.outputs()}) {
    for (const ir::Port& port : *ports) bytes += graph[port.value].bytes();
  }
  return std::min<int64_t>(
      {std::ssize(samples_to_measure(data, kMaxSamples)), kMaxHeldBytes / bytes});
}

int64_t affordable_trials(const ir::Graph& graph, int64_t samples) {
  double each = 1;
  for (const ir::NodeId id : graph.order()) {
    if (graph[id].as<fb::ConvT>() == nullptr) continue;
    const auto positions =
        static_cast<double>(samples * graph[graph[id].outputs[0]].shape.count(2, 4));
    each +=
        static_cast<double>(graph[graph[id].inputs[1]].shape.count()) * (positions + kWeightCost);
  }
  return static_cast<int64_t>(std::min<double>(kMaxTrials, kMaxMultiplies / each));
}

}  // namespace

bool refine_ranges(const ir::Graph& graph, const Statistics& statistics, const Calibration& data,
                   const BackEnd& back_end, Scheme& scheme, Log& log) {
  const int64_t samples = affordable_samples(graph, data);
  const int64_t trials = affordable_trials(graph, samples);
  if (samples < kMinSamples || trials < 2) return false;
  const Trial trial(graph, data, samples);
  int64_t done = 0;
  const auto output_error = [&] {
    log.progress("trying ranges", done++, trials);
    ir::Graph lowered = to_int8(graph, scheme);
    back_end.lower_for_search(lowered);
    double sum = 0;
    for (const OutputError& part : trial.errors(std::move(lowered))) sum += part.average;
    return sum;
  };
  double least = output_error();
  bool changed = false;
  const auto attempt = [&](decltype(scheme.ranges) ranges) {
    std::swap(scheme.ranges, ranges);
    const double error = output_error();
    if (error < least) {
      least = error;
      changed = true;
    } else {
      std::swap(scheme.ranges, ranges);
    }
  };
  const auto range_with = [&](ir::ValueId value, double weight) {
    return choose_range(statistics.at(value), useful_range(graph, value), RangeMethod::kMse,
                        weight);
  };

  // Never tighter for all at once: that favours the usual values over the rare ones that a detector
  // is there to find.
  auto loose = scheme.ranges;
  for (auto& [value, range] : loose) range = range_with(value, kLoose);
  attempt(loose);
  // Early layers first: their errors pass through all the others.
  for (const ir::NodeId id : graph.order()) {
    const ir::ValueId value = graph[id].outputs[0];
    if (!statistics.contains(value) ||
        (graph[id].as<fb::ConvT>() == nullptr && graph[id].as<fb::BinaryT>() == nullptr))
      continue;
    for (const double weight : {kLoose, kClippingWeight, kTight}) {
      auto ranges = scheme.ranges;
      if (done == trials) break;
      ranges[value] = range_with(value, weight);
      const float ratio =
          quant_for(ranges[value]).scale() / quant_for(scheme.ranges[value]).scale();
      if (std::max(ratio, 1 / ratio) > 1.1F) attempt(ranges);
    }
  }
  log.progress("trying ranges", trials, trials);
  return changed;
}

}  // namespace knap::quantize
