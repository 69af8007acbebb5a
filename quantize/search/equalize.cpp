#include "quantize/search/equalize.h"

#include <cmath>

#include "compiler/passes/match.h"
#include "quantize/rewrite/region.h"

namespace knap::quantize {
namespace {

using ir::Node;
using ir::ValueId;

// A channel that was quiet in calibration may not be later.
constexpr float kMaxGain = 32;
constexpr float kHeadroom = 1.25F;

bool owns_parameters(const ir::Graph& graph, const Node& node) {
  return node.as<fb::ConvT>() != nullptr && graph.only_reader(node.inputs[1]) != nullptr &&
         graph.only_reader(node.inputs[2]) != nullptr;
}

// An upper limit, as in ReLU6, then cuts a scaled channel only past its calibrated range, where
// the rounding to bytes would cut it too.
bool commutes_with_scaling(const fb::Function& function) {
  return function.kind() == fb::UnaryKind::Identity ||
         function.kind() == fb::UnaryKind::LeakyRelu ||
         (function.kind() == fb::UnaryKind::Clip && function.alpha() == 0);
}

// The convolutions in which a layer's output ends, or none if it cannot be scaled.
std::vector<const Node*> scalable_readers(const ir::Graph& graph, ValueId output) {
  const Node* layer = graph.producer(output);
  if (layer == nullptr || !owns_parameters(graph, *layer) ||
      !commutes_with_scaling(layer->as<fb::ConvT>()->activation))
    return {};
  std::vector<const Node*> readers;
  for (std::vector<ValueId> pending{output}; !pending.empty();) {
    const ir::Value& value = graph[pending.back()];
    pending.pop_back();
    if (value.output_uses > 0) return {};
    for (const ir::NodeId id : value.readers) {
      const Node& reader = graph[id];
      if (owns_parameters(graph, reader)) {
        readers.push_back(&reader);
      } else if (reader.as<fb::PoolT>() != nullptr) {
        pending.push_back(reader.outputs[0]);
      } else {
        return {};
      }
    }
  }
  return readers;
}

void scale_constant(ir::Graph& graph, ValueId id, FunctionRef<float(int64_t index)> gain) {
  std::vector<float> values = ir::floats_of(graph, id);
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] *= gain(i);
  graph.replace(id, ir::constant(graph, graph[id].shape, values));
}

// `share` is how much of the way to the full range a channel goes, as a power.
std::vector<float> gains_for(const std::vector<Range>& channels, float share) {
  const float lowest = std::ranges::min(channels, {}, &Range::low).low;
  const float highest = std::ranges::max(channels, {}, &Range::high).high;
  std::vector<float> gains;
  for (const auto& [low, high] : channels) {
    float room = kMaxGain * kHeadroom;
    if (low < 0) room = std::min(room, lowest / low);
    if (high > 0) room = std::min(room, highest / high);
    gains.push_back(
        low == high || !std::isfinite(room) ? 1 : std::pow(std::max(room / kHeadroom, 1.F), share));
  }
  return gains;
}

}  // namespace

Gains choose_gains(const ir::Graph& graph, const Extremes& extremes) {
  Gains gains;
  for (const auto& [value, seen] : extremes) {
    if (seen.empty() || !can_equalize(graph, value)) continue;
    // A depthwise filter has a scale of its own, so it loses nothing. In a dense one the channel's
    // weights get coarser, so the two share the burden.
    const bool depthwise = std::ranges::all_of(
        scalable_readers(graph, value),
        [&](const Node* reader) { return graph[reader->inputs[1]].shape[1] == 1; });
    gains[value] = gains_for(seen, depthwise ? 1 : 0.5F);
  }
  return gains;
}

bool can_equalize(const ir::Graph& graph, ValueId value) {
  return !scalable_readers(graph, value).empty();
}

void equalize(ir::Graph& graph, const Gains& all) {
  for (const auto& entry : all) {
    const std::vector<float>& gains = entry.second;
    const std::vector<const Node*> readers = scalable_readers(graph, entry.first);
    require(
        !readers.empty() && std::ssize(gains) == graph[entry.first].shape[1] &&
            std::ranges::all_of(gains, [](float gain) { return std::isnormal(gain) && gain > 0; }),
        "the gains for '", graph[entry.first].name, "' do not fit the model");
    const Node& layer = *graph.producer(entry.first);
    const int64_t filter = graph[layer.inputs[1]].shape.count(1, 4);
    scale_constant(graph, layer.inputs[1], [&](int64_t i) { return gains[i / filter]; });
    scale_constant(graph, layer.inputs[2], [&](int64_t i) { return gains[i]; });
    for (const Node* reader : readers) {
      const Shape shape = graph[reader->inputs[1]].shape;
      const int64_t group_size = shape.count() / reader->as<fb::ConvT>()->groups;
      const int64_t taps = shape.count(2, 4);
      scale_constant(graph, reader->inputs[1], [&](int64_t i) {
        return 1 / gains[i / group_size * shape[1] + i / taps % shape[1]];
      });
    }
  }
  graph.prune();
}

}  // namespace knap::quantize
