// A histogram can't tell that the errors of values which pile up, as in SiLU's dip, add up in the
// next layer, nor how little the outputs mind a clipped peak.
#include "quantize/search/refine.h"

#include "quantize/rewrite/region.h"

namespace knap::quantize {

bool refine_ranges(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers,
                   std::vector<LayerHarm> harms, const Calibration& data, const BackEnd& back_end,
                   Log& log) {
  // Fewer samples, or a smaller gain, would fit chance.
  constexpr size_t kSamples = 12, kMostTrials = 24;
  constexpr double kLeastGain = 0.025, kWork = 2.5e12;
  const size_t trials =
      std::min(kMostTrials, static_cast<size_t>(kWork / trial_work(graph, kSamples)));
  // A last layer's range is that of the results themselves.
  const Region region(graph);
  LayerNames inner;
  for (const ir::NodeId id : graph.order()) {
    if (region.feeds_convolution(graph[id].outputs[0])) inner.insert(graph[id].origin.name);
  }
  std::erase_if(harms, [&](const LayerHarm& layer) { return !inner.contains(layer.name); });
  if (data.samples.size() < kSamples || trials < 4 || harms.empty()) return false;
  const Bench bench(graph, data, back_end, kSamples);
  double least = bench.judge_quickly(graph, scheme, layers).harm();
  size_t done = 0;
  const auto helps = [&](const std::string& layer, float factor) {
    if (done == trials) return false;
    log.progress("trying ranges", done++, trials);
    auto ranges = scheme.ranges;
    for (auto& [value, range] : scheme.ranges) {
      if (graph.producer(value) == nullptr || graph.producer(value)->origin.name != layer) continue;
      // An end that is near zero is the activation's own.
      const float reach = std::max(-range.low, range.high);
      for (float* end : {&range.low, &range.high}) *end *= std::abs(*end) > reach / 4 ? factor : 1;
    }
    const double harm = bench.judge_quickly(graph, scheme, layers).harm();
    if (harm > (1 - kLeastGain) * least) {
      scheme.ranges = std::move(ranges);
      return false;
    }
    least = harm;
    return true;
  };
  std::ranges::stable_sort(harms, std::greater(), &LayerHarm::harm);
  bool changed = false;
  for (const LayerHarm& layer : harms) {
    const bool shrinks = helps(layer.name, 0.72F);
    if (shrinks) helps(layer.name, 0.8F);
    changed |= shrinks || helps(layer.name, 1.2F);
  }
  log.progress("trying ranges", trials, trials);
  return changed;
}

}  // namespace knap::quantize
