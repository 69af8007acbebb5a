// A transposed convolution ends in DepthToSpace and perhaps a crop, and a 1-D convolution in a
// reshape. Elementwise operators move in front of those, where they can fuse and stay blocked.
#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

bool is_flattened_row(const Graph& graph, ValueId value) {
  const Shape& shape = graph[value].shape;
  return shape.rank() == 3 && graph.produced_by<fb::ReshapeT>(value) != nullptr &&
         graph[graph.producer(value)->inputs[0]].shape == Shape{shape[0], shape[1], 1, shape[2]};
}

bool is_interleaved(const Graph& graph, ValueId value) {
  if (graph.only_reader(value) == nullptr) return false;
  const auto* remap = graph.produced_by<fb::RemapT>(value);
  if (remap == nullptr) return graph.produced_by<fb::DepthToSpaceT>(value) != nullptr;
  const auto fills = [](const auto& axis) { return std::ranges::count(axis->source, -1) > 0; };
  return graph.produced_by<fb::DepthToSpaceT>(graph.producer(value)->inputs[0]) != nullptr &&
         graph.only_reader(graph.producer(value)->inputs[0]) != nullptr &&
         remap->axes[1]->source.empty() && std::ranges::none_of(remap->axes, fills);
}

// `op` on `inputs`, of which the one at `side` is interleaved and any other is for each channel.
ValueId before_interleaving(Graph& graph, const fb::OpUnion& op, std::vector<ValueId> inputs,
                            size_t side) {
  const Node& move = *graph.producer(inputs[side]);
  inputs[side] = move.inputs[0];
  const auto* spread = move.as<fb::DepthToSpaceT>();
  if (spread == nullptr)
    return graph.add_node(move.op, {before_interleaving(graph, op, inputs, side)})[0];
  if (inputs.size() == 2 && graph[inputs[1 - side]].shape.count() > 1) {
    std::vector<int64_t> channels(graph[inputs[side]].shape[1]);
    const int64_t group = std::ssize(channels) / (spread->rows * spread->columns);
    for (int64_t i = 0; i < std::ssize(channels); ++i)
      channels[i] = std::min(i % group, spread->channels - 1);
    inputs[1 - side] =
        ir::gather(graph, ir::reshape(graph, inputs[1 - side], {spread->channels, 1, 1}),
                   ir::constant(graph, channels), 0);
  }
  return graph.add_node(move.op, graph.add_node(op, inputs))[0];
}

Replacement hoist_over_interleaving(Graph& graph, const Node& node) {
  for (size_t side = 0; side < node.inputs.size(); ++side) {
    if (!is_interleaved(graph, node.inputs[side])) continue;
    if (node.inputs.size() == 2) {
      const ir::Value& other = graph[node.inputs[1 - side]];
      const Shape channels{1, graph[node.inputs[side]].shape[1], 1, 1};
      if (!other.is_constant() || other.type != Type::F32 ||
          broadcast(other.shape, channels) != channels)
        continue;
    }
    return before_interleaving(graph, node.op, node.inputs, side);
  }
  return std::nullopt;
}

Replacement hoist_over_rows(Graph& graph, const Node& node) {
  const auto fits = [&](ValueId input) {
    return is_flattened_row(graph, input) ||
           (graph[input].is_constant() && graph[input].shape.rank() <= 3);
  };
  if (graph[node.outputs[0]].shape.rank() != 3 || !std::ranges::all_of(node.inputs, fits))
    return std::nullopt;
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : inputs) {
    const Shape shape = broadcast(graph[input].shape, {1, 1, 1});
    input = graph[input].is_constant()
                ? ir::reshape(graph, input, {shape[0], shape[1], 1, shape[2]})
                : graph.producer(input)->inputs[0];
  }
  return ir::reshape(graph, graph.add_node(node.op, inputs)[0], graph[node.outputs[0]].shape);
}

template <Replacement (*Hoist)(Graph&, const Node&)>
Replacement if_elementwise(Graph& graph, const Node& node) {
  if (node.as<fb::UnaryT>() == nullptr && node.as<fb::BinaryT>() == nullptr) return std::nullopt;
  return Hoist(graph, node);
}

}  // namespace

void hoist_over_pixel_moves(Graph& graph) {
  ir::rewrite(graph, &if_elementwise<hoist_over_rows>);
  ir::rewrite(graph, &if_elementwise<hoist_over_interleaving>);
}

}  // namespace knap::passes
