#include "quantize/statistics/importance.h"

#include <cmath>

#include "compiler/passes/match.h"

namespace knap::quantize {
namespace {

using ir::Node;
using ir::ValueId;
using Energy = std::vector<double>;

constexpr double kResolution = 4096;

// Whether the node hands errors on channel by channel.
bool passes_channels(const ir::Graph& graph, const Node& node) {
  const Shape& shape = graph[node.outputs[0]].shape;
  if (const auto* concat = node.as<fb::ConcatT>()) return concat->axis == 1;
  if (const auto* remap = node.as<fb::RemapT>())
    return shape.rank() == 4 && remap->axes[1]->source.empty();
  const auto same_shape = [&](ValueId input) { return graph[input].shape == shape; };
  return node.as<fb::PoolT>() != nullptr || passes::is_unary(&node, fb::UnaryKind::Clip) ||
         (passes::is_binary(&node, fb::BinaryKind::Add) &&
          std::ranges::all_of(node.inputs, same_shape));
}

}  // namespace

Energy weight_energy(const ir::Graph& graph, const Node& conv, const Energy& filters) {
  const ir::Value& weights = graph[conv.inputs[1]];
  const Shape& shape = weights.shape;
  const int64_t groups = conv.as<fb::ConvT>()->groups;
  const int64_t taps = shape.count(2, 4);
  Energy energy(shape[1] * groups);
  const float* next = weights.elements<float>().data();
  for (int64_t filter = 0; filter < shape[0]; ++filter) {
    double* channels = &energy[filter / (shape[0] / groups) * shape[1]];
    for (int64_t i = 0; i < shape[1] * taps; ++i, ++next)
      channels[i / taps] += filters[filter] * *next * *next;
  }
  return energy;
}

Importance channel_importance(const ir::Graph& graph) {
  std::map<ValueId, Energy> energies;
  std::set<ValueId> unknown;
  for (const ir::Port& port : graph.outputs()) unknown.insert(port.value);
  const auto add = [&](ValueId value, std::span<const double> energy) {
    Energy& sum = energies.try_emplace(value, energy.size()).first->second;
    for (size_t c = 0; c < sum.size(); ++c) sum[c] += energy[c];
  };
  const std::vector<ir::NodeId> order = graph.order();
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Node& node = graph[*id];
    const ValueId output = node.outputs[0];
    const Energy* behind =
        energies.contains(output) && !unknown.contains(output) ? &energies[output] : nullptr;
    if (node.as<fb::ConvT>() != nullptr) {
      add(node.inputs[0],
          weight_energy(graph, node,
                        behind != nullptr ? *behind : Energy(graph[output].shape[1], 1)));
    } else if (behind != nullptr && passes_channels(graph, node)) {
      int64_t first = 0;
      for (const ValueId input : node.inputs) {
        const int64_t channels = graph[input].shape[1];
        add(input, std::span(*behind).subspan(first, channels));
        first += node.as<fb::ConcatT>() != nullptr ? channels : 0;
      }
    } else {
      unknown.insert(node.inputs.begin(), node.inputs.end());
    }
  }
  Importance importance;
  for (const auto& [value, energy] : energies) {
    const double highest = energy.empty() ? 0 : std::ranges::max(energy);
    if (unknown.contains(value) || !std::isnormal(highest)) continue;
    for (const double channel : energy)
      importance[value].push_back(
          channel > 0 ? 1 + static_cast<uint32_t>(kResolution * channel / highest) : 1);
  }
  return importance;
}

}  // namespace knap::quantize
