// The layers are taken as a chain. Each border between INT8 and floats costs a crossing, and still
// rounds its tensors. So for each worth of accuracy in time, the best choice is a shortest path.
#include "quantize/search/widening.h"

#include <cmath>

#include "compiler/partition/partition.h"

namespace knap::quantize {
namespace {

struct Link {
  double harm = 0;
  double extra_time = 0;
  double border_time = 0;  // before it
};

std::vector<Link> links_of(const ir::Graph& graph, const std::vector<LayerHarm>& harms,
                           const LayerPrecisions& wide, const Target& target) {
  const partition::FrameCosts& costs = target.traits().costs;
  std::vector<Link> links;
  std::map<std::string, size_t> places;
  for (const auto& [name, harm] : harms) {
    places[name] = links.size();
    links.push_back({harm});
  }
  std::map<ir::ValueId, size_t> reads_left;
  double live = 0;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    if (node.as<fb::ConvT>() != nullptr && places.contains(node.origin.name)) {
      Link& link = links[places[node.origin.name]];
      link.extra_time += partition::extra_time(graph, node, wide.at(node.origin.name), target);
      link.border_time = costs.job + live;
    }
    const auto crossing = [&](ir::ValueId value) {
      return 2 * costs.conversion(graph[value].shape);
    };
    for (const ir::ValueId input : node.inputs) {
      if (reads_left.contains(input) && --reads_left[input] == 0) live -= crossing(input);
    }
    for (const ir::ValueId output : node.outputs) {
      reads_left[output] = graph[output].readers.size();
      if (reads_left[output] > 0) live += crossing(output);
    }
  }
  return links;
}

// `worth` is in microseconds for each unit of harm.
std::vector<bool> cheapest_path(const std::vector<Link>& links, double worth) {
  std::array<double, 2> best{};  // that ends in INT8, and in a float
  std::vector<std::array<bool, 2>> changes(links.size());
  for (size_t i = 0; i < links.size(); ++i) {
    const double border =
        i == 0 ? 0 : links[i].border_time + worth * std::min(links[i - 1].harm, links[i].harm) / 2;
    changes[i] = {best[1] + border < best[0], best[0] + border < best[1]};
    best = {std::min(best[0], best[1] + border) + worth * links[i].harm / 2,
            std::min(best[1], best[0] + border) + links[i].extra_time + 1};
  }
  std::vector<bool> is_wide(links.size());
  bool state = best[1] < best[0];
  for (size_t i = links.size(); i-- > 0; state ^= changes[i][state ? 1 : 0]) is_wide[i] = state;
  return is_wide;
}

}  // namespace

std::vector<LayerNames> ways_to_widen(const ir::Graph& graph, const std::vector<LayerHarm>& harms,
                                      const LayerPrecisions& wide, const Target& target) {
  constexpr int kStepsPerOctave = 4, kOctaves = 48;
  const std::vector<Link> links = links_of(graph, harms, wide, target);
  double all_harm = 1e-30;
  for (const Link& link : links) all_harm += link.harm;
  std::vector<std::vector<bool>> paths{std::vector(links.size(), false)};
  for (int step = 0; step <= kStepsPerOctave * kOctaves; ++step) {
    const double worth = std::exp2(static_cast<double>(step) / kStepsPerOctave) / all_harm;
    std::vector<bool> path = step < kStepsPerOctave * kOctaves ? cheapest_path(links, worth)
                                                               : std::vector(links.size(), true);
    if (path != paths.back()) paths.push_back(std::move(path));
  }
  std::vector<LayerNames> ways;
  for (const std::vector<bool>& path : paths) {
    LayerNames& names = ways.emplace_back();
    for (size_t i = 0; i < path.size(); ++i) {
      if (path[i]) names.insert(harms[i].name);
    }
  }
  return ways;
}

}  // namespace knap::quantize
