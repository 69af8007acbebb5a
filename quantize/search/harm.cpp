#include "quantize/search/harm.h"

namespace knap::quantize {
namespace {

constexpr size_t kSamples = 4;

size_t affordable_runs(const ir::Graph& graph) {
  constexpr double kWork = 1e12;
  return static_cast<size_t>(std::clamp(kWork / trial_work(graph, kSamples), 8.0, 40.0));
}

struct Stretch {
  size_t first, end;
  double harm;
};

}  // namespace

std::vector<LayerHarm> measure_harms(const ir::Graph& graph, Scheme& scheme,
                                     const std::vector<std::string>& names, const Bench& bench,
                                     int effort, Log& log) {
  const size_t runs = std::min(names.size(), effort * affordable_runs(graph));
  const LayerPrecisions floats =
      choose_precisions(graph, bench.back_end.target, Precision::kFp32, {});
  size_t done = 0;
  const auto measured = [&](size_t first, size_t end) {
    log.progress("ranking layers", done++, runs);
    LayerPrecisions layers = floats;
    for (size_t i = first; i < end; ++i) layers[names[i]] = Precision::kInt8;
    return Stretch{first, end, bench.judge_quickly(graph, scheme, layers, kSamples).harm()};
  };
  std::vector<Stretch> groups;
  const size_t count = runs == names.size() ? runs : runs / 2;
  for (size_t i = 0; i < count; ++i)
    groups.push_back(measured(i * names.size() / count, (i + 1) * names.size() / count));
  while (done + 2 <= runs) {
    const auto worst = std::ranges::max_element(groups, {}, [](const Stretch& group) {
      return group.end - group.first > 1 ? group.harm : -1;
    });
    const auto [first, end, harm] = *worst;
    if (end - first == 1) break;
    *worst = measured((first + end) / 2, end);
    groups.insert(worst, measured(first, (first + end) / 2));
  }
  log.progress("ranking layers", runs, runs);
  std::vector<LayerHarm> harms;
  for (const auto& [first, end, harm] : groups) {
    // Alone, each layer would round two of the group's tensors.
    for (size_t i = first; i < end; ++i)
      harms.push_back({names[i], 2 * harm / static_cast<double>(end - first + 1)});
  }
  return harms;
}

}  // namespace knap::quantize
