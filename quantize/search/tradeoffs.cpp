#include "quantize/search/tradeoffs.h"

#include "quantize/search/widening.h"

namespace knap::quantize {

std::vector<Tradeoff> find_tradeoffs(const ir::Graph& graph, Scheme& scheme,
                                     const LayerPrecisions& layers, std::vector<LayerHarm> harms,
                                     const LayerPrecisions& wide, const Bench& bench, Log& log) {
  constexpr size_t kMostTried = 6;
  constexpr double kLeastStep = 0.7;
  std::erase_if(harms,
                [&](const LayerHarm& layer) { return layers.at(layer.name) != Precision::kInt8; });
  std::vector<Tradeoff> found;
  double expected = HUGE_VAL;
  size_t tried = 0;
  for (const LayerNames& way : ways_to_widen(graph, harms, wide, bench.back_end.target)) {
    double left = 0;
    for (const auto& [name, harm] : harms) left += way.contains(name) ? 0 : harm;
    if (way.size() < harms.size() && (left > kLeastStep * expected || tried + 1 >= kMostTried))
      continue;
    expected = left;
    log.progress("trying repairs", tried++, kMostTried);
    Tradeoff next;
    for (const std::string& name : way) next.widened[name] = wide.at(name);
    LayerPrecisions all = next.widened;
    all.insert(layers.begin(), layers.end());
    next.microseconds = bench.frame_time(graph, scheme, all);
    next.harm = bench.judge(graph, scheme, all).harm();
    if (!found.empty() && next.harm >= found.back().harm) continue;
    while (found.size() > 1 && found.back().microseconds >= next.microseconds) found.pop_back();
    found.push_back(std::move(next));
  }
  log.progress("trying repairs", kMostTried, kMostTried);
  return found;
}

}  // namespace knap::quantize
