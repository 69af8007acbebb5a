// A dense layer is a convolution followed by views. What works on single elements or channels
// behind those views moves in front of them, where it can fuse.
#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

// value = reshape(transpose(source)) with the channels last. Gives the source.
Replacement channels_first_source(const Graph& graph, ValueId value) {
  const int64_t channels = graph[value].shape.rank() > 0 ? graph[value].shape.back() : 0;
  if (graph.only_reader(value) == nullptr) return std::nullopt;
  if (graph.produced_by<fb::ReshapeT>(value) != nullptr) value = graph.producer(value)->inputs[0];
  const auto* transpose = graph.produced_by<fb::TransposeT>(value);
  if (transpose == nullptr || Shape(transpose->order) != Shape{0, 2, 3, 1} ||
      graph[value].shape.back() != channels || graph.only_reader(value) == nullptr) {
    return std::nullopt;
  }
  return graph.producer(value)->inputs[0];
}

Replacement hoist(Graph& graph, const Node& node) {
  if (node.as<fb::UnaryT>() == nullptr && node.as<fb::BinaryT>() == nullptr) return std::nullopt;
  const Shape& shape = graph[node.outputs[0]].shape;
  std::vector<ValueId> inputs = node.inputs;
  std::optional<Shape> source_shape;
  for (ValueId& input : inputs) {
    const ir::Value& value = graph[input];
    if (value.is_constant() &&
        (value.shape.count() == 1 || value.shape.count() == value.shape.back())) {
      input = ir::reshape(graph, input, {value.shape.count(), 1, 1});
      continue;
    }
    const Replacement source = channels_first_source(graph, input);
    if (!source || value.shape != shape ||
        source_shape.value_or(graph[*source].shape) != graph[*source].shape)
      return std::nullopt;
    source_shape = graph[*source].shape;
    input = *source;
  }
  if (!source_shape) return std::nullopt;
  const ValueId hoisted = graph.add_node(node.op, inputs)[0];
  graph.set_pin(hoisted, graph[node.outputs[0]].pin);
  return ir::reshape(graph, ir::transpose(graph, hoisted, {0, 2, 3, 1}), shape);
}

}  // namespace

void hoist_to_conv(Graph& graph) { ir::rewrite(graph, &hoist); }

}  // namespace knap::passes
