#include "quantize/scheme/missing_ranges.h"

#include "quantize/rewrite/region.h"
#include "quantize/statistics/calibrate.h"

namespace knap::quantize {
namespace {

std::optional<Range> inherited_range(const ir::Graph& graph, const Scheme& scheme,
                                     ir::ValueId value) {
  for (const ir::Node* node = graph.producer(value); node != nullptr && only_moves(*node);
       node = graph.producer(node->inputs[0])) {
    if (scheme.ranges.contains(node->inputs[0])) return scheme.ranges.at(node->inputs[0]);
  }
  return std::nullopt;
}

bool touches_layer(const ir::Graph& graph, ir::ValueId value) {
  return graph.produced_by<fb::ConvT>(value) != nullptr ||
         std::ranges::any_of(graph[value].readers,
                             [&](ir::NodeId id) { return graph[id].as<fb::ConvT>() != nullptr; });
}

}  // namespace

Labels add_missing_ranges(const ir::Graph& graph, const std::vector<ir::ValueId>& tensors,
                          const Labels& labels, const Calibration& data, Scheme& scheme, Log& log) {
  const Region region(graph);
  const std::set needed(region.measured().begin(), region.measured().end());
  std::vector<ir::ValueId> missing;
  Labels names;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (scheme.ranges.contains(tensors[i]) || !needed.contains(tensors[i])) continue;
    missing.push_back(tensors[i]);
    names.push_back(labels[i]);
  }
  if (missing.empty()) return {};
  if (!data.samples.empty()) {
    for (const auto& [value, histogram] :
         calibrate(graph, missing, data, log, channel_importance(graph)))
      scheme.ranges[value] = choose_range(histogram, useful_range(graph, value));
    return names;
  }
  Labels open, inherited;
  for (size_t i = 0; i < missing.size(); ++i) {
    if (const std::optional<Range> range = inherited_range(graph, scheme, missing[i])) {
      scheme.ranges[missing[i]] = *range;
      inherited.push_back(names[i]);
    } else if (touches_layer(graph, missing[i])) {
      open.push_back(names[i]);
    }
  }
  require(open.empty(), open.size() == 1 ? "tensor " : "tensors ", listed(open),
          open.size() == 1 ? " has" : " have",
          " no range; add --calibration to measure what is missing, or add it under `ranges`");
  return inherited;
}

}  // namespace knap::quantize
