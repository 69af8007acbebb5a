#include "quantize/search/mixed.h"

#include "compiler/partition/partition.h"
#include "quantize/rewrite/rewrite.h"

namespace knap::quantize {
namespace {

using Names = std::vector<std::string>;

constexpr size_t kRankingSamples = 2;
constexpr size_t kMostReturnsTried = 12;

struct Search {
  const ir::Graph& graph;
  Scheme& scheme;
  const LayerPrecisions& start;
  const LayerPrecisions& outside;
  const BackEnd& back_end;
  const Trial& trial;

  LayerPrecisions moving(std::span<const std::string> names) const {
    LayerPrecisions layers = start;
    for (const std::string& name : names) layers[name] = outside.at(name);
    return layers;
  }

  OutputError worst(std::span<const std::string> moved) const {
    return worst_of(errors_with(graph, scheme, moving(moved), back_end, trial));
  }

  // The squared error with only this layer in INT8, since those of several layers roughly add up.
  double harm_of(const std::string& name) const {
    LayerPrecisions layers = start;
    for (auto& [other, precision] : layers)
      precision = other == name ? Precision::kInt8 : Precision::kFp32;
    const double error =
        worst_of(errors_with(graph, scheme, layers, back_end, trial, kRankingSamples)).error;
    return error * error;
  }

  // What moving the layer adds. A border with INT8 appears at each neighbour that is INT8, and
  // goes away at each that has moved.
  double cost_of(const std::string& name, const LayerPrecisions& layers) const {
    const partition::FrameCosts& costs = back_end.target.traits().costs;
    const auto border_at = [&](ir::ValueId value) {
      return costs.job + costs.conversion(graph[value].shape);
    };
    double own = 0, borders = 0;
    for (const ir::NodeId id : graph.order()) {
      const ir::Node& node = graph[id];
      if (node.as<fb::ConvT>() == nullptr || node.origin.name != name) continue;
      own += partition::extra_time(graph, node, outside.at(name), back_end.target);
      const auto is_float = [&](const ir::Node* other) {
        return other != nullptr && other->as<fb::ConvT>() != nullptr &&
               layers.at(other->origin.name) != Precision::kInt8;
      };
      const ir::ValueId input = node.inputs[0], output = node.outputs[0];
      borders += (is_float(graph.producer(input)) ? -1. : 1.) * border_at(input);
      borders += (is_float(graph.only_reader(output)) ? -1. : 1.) * border_at(output);
    }
    return std::max(own + std::max(borders, 0.), 1e-3);
  }

  Names ranked(Log& log) const {
    std::map<std::string, double> harms;
    for (const auto& entry : outside) {
      log.progress("ranking layers", harms.size(), outside.size());
      harms[entry.first] = harm_of(entry.first);
    }
    log.progress("ranking layers", outside.size(), outside.size());
    Names order;
    while (!harms.empty()) {
      const LayerPrecisions layers = moving(order);
      std::pair<double, std::string> best{-1, ""};
      for (const auto& [name, harm] : harms)
        best = std::max(best, {harm / cost_of(name, layers), name});
      harms.erase(order.emplace_back(best.second));
    }
    return order;
  }
};

}  // namespace

std::vector<OutputError> errors_with(const ir::Graph& graph, Scheme& scheme,
                                     const LayerPrecisions& layers, const BackEnd& back_end,
                                     const Trial& trial, size_t samples) {
  scheme.float_layers = float_layers_of(graph, layers);
  ir::Graph lowered = to_int8(graph, scheme);
  back_end.lower(lowered, layers_in(layers, Precision::kFp16));
  return trial.errors(std::move(lowered), samples);
}

LayerPrecisions meet_error(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers,
                           const LayerPrecisions& outside, const BackEnd& back_end,
                           const Trial& trial, double max_error, Log& log) {
  const Search search{graph, scheme, layers, outside, back_end, trial};
  Names moved = search.ranked(log);
  const auto is_enough = [&](size_t count) {
    return search.worst(std::span(moved).first(count)).error <= max_error;
  };
  // Doubling first, since a few layers are usually to blame.
  size_t too_few = 0, enough = std::min<size_t>(1, moved.size());
  while (!is_enough(enough)) {
    if (enough == moved.size()) {
      const OutputError left = search.worst(moved);
      fail(KNAP_ERROR_MODEL, "--max-error ", rounded_text(max_error),
           " cannot be met: with every layer that may move out of INT8, ", left.part,
           " still has an error of ", rounded_text(left.error), " with ", left.sample,
           "; allow more, or use --precision fp32");
    }
    too_few = std::exchange(enough, std::min(2 * enough, moved.size()));
  }
  while (enough - too_few > 1) {
    const size_t middle = (too_few + enough) / 2;
    (is_enough(middle) ? enough : too_few) = middle;
  }
  moved.resize(enough);
  // Cheap layers rank early, and a later one may have made them needless.
  for (size_t back = 2; back <= std::min(enough, kMostReturnsTried + 1); ++back) {
    Names fewer = moved;
    fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(enough - back));
    if (search.worst(fewer).error <= max_error) moved = fewer;
  }
  return search.moving(moved);
}

}  // namespace knap::quantize
