// Questions that several passes ask of a graph.
#pragma once

#include "compiler/ir/builder.h"
#include "compiler/ir/rewrite.h"
#include "compiler/passes/passes.h"

namespace knap::passes {

using ir::Graph;
using ir::Node;
using ir::ValueId;
using Replacement = std::optional<ValueId>;

inline bool is_binary(const Node* node, fb::BinaryKind kind) {
  return node != nullptr && node->as<fb::BinaryT>() != nullptr &&
         node->as<fb::BinaryT>()->kind == kind;
}

inline bool is_unary(const Node* node, fb::UnaryKind kind) {
  return node != nullptr && node->as<fb::UnaryT>() != nullptr &&
         node->as<fb::UnaryT>()->function.kind() == kind;
}

// The convolution that gives `value`, if it has one reader and so may change what it gives.
inline const Node* private_conv(const Graph& graph, ValueId value) {
  return graph.produced_by<fb::ConvT>(value) != nullptr && graph.only_reader(value) != nullptr
             ? graph.producer(value)
             : nullptr;
}

inline bool is_pointwise(const Graph& graph, const Node& node) {
  const auto* conv = node.as<fb::ConvT>();
  return conv != nullptr && conv->groups == 1 && std::ranges::max(conv->pads) == 0 &&
         graph[node.inputs[1]].shape.count(2, 4) == 1;
}

inline bool has_activation(const fb::ConvT& conv) {
  return conv.activation.kind() != fb::UnaryKind::Identity;
}

// Whether the result ends as integers, as ConvInteger's does, and so must stay exact.
inline bool sums_integers(const Graph& graph, const Node& conv) {
  const Node* reader = graph.only_reader(conv.outputs[0]);
  while (reader != nullptr && op_def(reader->op).view != nullptr)
    reader = graph.only_reader(reader->outputs[0]);
  return reader != nullptr && reader->as<fb::CastT>() != nullptr &&
         graph[reader->outputs[0]].type == Type::I32;
}

// Whether it weighs the probabilities of a softmax, as a detector's distribution of distances does.
// Its one output would leave any kernel for layers nearly idle.
inline bool is_expectation(const Graph& graph, const Node& conv) {
  const Shape& weights = graph[conv.inputs[1]].shape;
  const Node* source = graph.producer(conv.inputs[0]);
  while (source != nullptr && op_def(source->op).view != nullptr)
    source = graph.producer(source->inputs[0]);
  return source != nullptr && source->as<fb::SoftmaxT>() != nullptr &&
         weights.count() == weights[1] && !has_activation(*conv.as<fb::ConvT>()) &&
         graph[conv.inputs[0]].shape.part(2, 4) == graph[conv.outputs[0]].shape.part(2, 4) &&
         Shape(conv.as<fb::ConvT>()->pads) == Shape::filled(4, 0);
}

// Adds a changed copy of a convolution under its name.
inline ValueId add_conv(Graph& graph, const Node& original, const fb::ConvT& op,
                        std::vector<ValueId> inputs) {
  graph.continue_from(original);
  return graph.add(op, std::move(inputs));
}

// Adds a convolution and its activation as two nodes.
inline ValueId unfused(Graph& graph, const Node& conv) {
  fb::ConvT op = *conv.as<fb::ConvT>();
  const fb::Function activation = std::exchange(op.activation, {});
  const ValueId sums = graph.add(op, conv.inputs);
  if (const auto reference = graph[conv.outputs[0]].reference)
    graph.set_reference(sums, {reference->value, true});
  return graph.add(fb::UnaryT{.function = activation}, {sums});
}

}  // namespace knap::passes
