#include "quantize/bands/channel_order.h"

#include "compiler/passes/match.h"
#include "quantize/rewrite/region.h"

namespace knap::quantize {
namespace {

using ir::Node;
using ir::ValueId;

bool is_dense(const Node* node) {
  return node != nullptr && node->as<fb::ConvT>() != nullptr && node->as<fb::ConvT>()->groups == 1;
}

bool is_depthwise(const ir::Graph& graph, const Node& node) {
  const auto* conv = node.as<fb::ConvT>();
  return conv != nullptr && conv->groups > 1 && conv->groups == graph[node.inputs[0]].shape[1] &&
         conv->groups == graph[node.outputs[0]].shape[1];
}

// The layer whose result, and nothing else's, the product multiplies `value` by.
const Node* gate_of(const ir::Graph& graph, const Node& product, ValueId value) {
  if (!passes::is_binary(&product, fb::BinaryKind::Mul)) return nullptr;
  ValueId gate = product.inputs[product.inputs[0] == value ? 1 : 0];
  if (graph[gate].shape != Shape{graph[value].shape[0], graph[value].shape[1], 1, 1} ||
      graph[value].shape.count(2, 4) == 1)
    return nullptr;
  while (graph.only_reader(gate) != nullptr && graph.produced_by<fb::UnaryT>(gate) != nullptr)
    gate = graph.producer(gate)->inputs[0];
  return is_dense(passes::private_conv(graph, gate)) ? graph.producer(gate) : nullptr;
}

bool moves_only_pixels(const Node& node) {
  if (const auto* remap = node.as<fb::RemapT>())
    return remap->axes[1]->source.empty() && only_moves(node);
  if (const auto* mix = node.as<fb::InterpolateT>()) return mix->axis >= 2;
  return node.as<fb::PoolT>() != nullptr;
}

// Functions and depthwise layers keep the channels' order, but not their factors.
std::optional<ChannelOrder> follow(const ir::Graph& graph, ValueId start, bool for_factors) {
  ChannelOrder found;
  std::set<std::pair<ValueId, int64_t>> seen;
  for (std::vector<std::pair<ValueId, int64_t>> open{{start, 0}}; !open.empty();) {
    const auto [value, first] = open.back();
    open.pop_back();
    if (!seen.emplace(value, first).second) continue;
    if (graph[value].output_uses > 0) return std::nullopt;
    const bool is_whole = graph[value].shape[1] == graph[start].shape[1];
    for (const ir::NodeId id : graph[value].readers) {
      const Node& node = graph[id];
      const bool depthwise = is_whole && is_depthwise(graph, node);
      const Node* gate = is_whole ? gate_of(graph, node, value) : nullptr;
      if (const auto* concat = node.as<fb::ConcatT>(); concat != nullptr && concat->axis == 1) {
        int64_t before = 0;
        for (const ValueId part : node.inputs) {
          if (part == value) open.emplace_back(node.outputs[0], before + first);
          before += graph[part].shape[1];
        }
      } else if (is_dense(&node) || (depthwise && for_factors)) {
        found.readers.insert({&node, first});
      } else if (depthwise || gate != nullptr || moves_only_pixels(node) ||
                 (node.as<fb::UnaryT>() != nullptr && !for_factors)) {
        if (depthwise) found.layers.push_back(&node);
        if (gate != nullptr) found.gates.push_back(gate);
        open.emplace_back(node.outputs[0], first);
      } else {
        return std::nullopt;
      }
    }
  }
  return found;
}

void reorder_constant(ir::Graph& graph, const Node& conv, size_t input, int axis, int64_t first,
                      const std::vector<int64_t>& from) {
  const Shape shape = graph[conv.inputs[input]].shape;
  const std::vector<float> old = ir::floats_of(graph, conv.inputs[input]);
  std::vector<float> values = old;
  const int64_t inner = shape.count(axis + 1, shape.rank());
  for (int64_t outer = 0; outer < shape.count(0, axis); ++outer) {
    const int64_t start = outer * shape[axis] + first;
    for (int64_t i = 0; i < std::ssize(from); ++i)
      std::copy_n(&old[(start + from[i]) * inner], inner, &values[(start + i) * inner]);
  }
  graph.set_input(conv, input, ir::constant(graph, shape, values));
}

}  // namespace

std::optional<ChannelOrder> channel_order_from(const ir::Graph& graph, const Node& node) {
  std::optional<ChannelOrder> order =
      is_dense(&node) ? follow(graph, node.outputs[0], false) : std::nullopt;
  if (order) order->layers.insert(order->layers.begin(), &node);
  return order;
}

std::set<ChannelReader> readers_of_factors(const ir::Graph& graph, ValueId value) {
  return follow(graph, value, true).value_or(ChannelOrder{}).readers;
}

void reorder(ir::Graph& graph, const ChannelOrder& order, const std::vector<int64_t>& from) {
  for (const auto* makers : {&order.layers, &order.gates}) {
    for (const Node* conv : *makers) {
      reorder_constant(graph, *conv, 1, 0, 0, from);
      reorder_constant(graph, *conv, 2, 0, 0, from);
    }
  }
  for (const auto& [conv, first] : order.readers) reorder_constant(graph, *conv, 1, 1, first, from);
}

}  // namespace knap::quantize
