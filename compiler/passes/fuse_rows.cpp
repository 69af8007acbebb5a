// Exporters spell out LayerNorm, and wrap attention's softmax in steps that rarely do anything.
#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

using fb::BinaryKind;
using fb::UnaryKind;

const Node* past_reshape(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  return node != nullptr && node->as<fb::ReshapeT>() != nullptr ? graph.producer(node->inputs[0])
                                                                : node;
}

struct Mean {
  ValueId of;
  float plus = 0;
};

// Over the last axis of a tensor with this shape.
std::optional<Mean> as_mean(const Graph& graph, ValueId value, const Shape& shape) {
  Shape kept = shape;
  kept[shape.rank() - 1] = 1;
  if (graph[value].shape != kept) return std::nullopt;
  const auto size = static_cast<float>(shape.back());
  float factor = size, plus = 0;
  if (const Node* line = graph.producer(value); is_unary(line, UnaryKind::Affine)) {
    factor *= line->as<fb::UnaryT>()->function.alpha();
    plus = line->as<fb::UnaryT>()->function.beta();
    value = line->inputs[0];
  }
  if (const Node* quotient = graph.producer(value); is_binary(quotient, BinaryKind::Div)) {
    factor /= ir::scalar_of(graph, quotient->inputs[1]).value_or(ir::kInfinity);
    value = quotient->inputs[0];
  }
  const Node* sum = past_reshape(graph, value);
  const auto* op = sum == nullptr ? nullptr : sum->as<fb::ReduceT>();
  if (op == nullptr || op->kind != fb::ReduceKind::Sum || factor != 1) return std::nullopt;
  ValueId x = sum->inputs[0];
  const Shape& summed = graph[x].shape;
  if (summed[op->axis] != shape.back() || summed.count(op->axis, summed.rank()) != shape.back())
    return std::nullopt;
  if (graph[x].shape != shape && graph.produced_by<fb::ReshapeT>(x) != nullptr)
    x = graph.producer(x)->inputs[0];
  return graph[x].shape == shape ? std::optional(Mean{x, plus}) : std::nullopt;
}

Replacement as_normalization(Graph& graph, const Node& quotient) {
  const ValueId x = quotient.inputs[0];
  const Shape& shape = graph[x].shape;
  const Node* root = graph.producer(quotient.inputs[1]);
  if (!is_unary(root, UnaryKind::Sqrt) || shape.rank() == 0) return std::nullopt;
  const std::optional<Mean> variance = as_mean(graph, root->inputs[0], shape);
  const Node* square = variance ? graph.producer(variance->of) : nullptr;
  if (!variance || !(is_unary(square, UnaryKind::Square) || is_binary(square, BinaryKind::Mul)) ||
      std::ranges::count(square->inputs, x) != std::ssize(square->inputs))
    return std::nullopt;
  const Node* difference = graph.producer(x);
  const auto mean = is_binary(difference, BinaryKind::Sub)
                        ? as_mean(graph, difference->inputs[1], shape)
                        : std::nullopt;
  const bool center = mean && mean->plus == 0 && mean->of == difference->inputs[0];
  return graph.add(fb::NormalizeT{.epsilon = variance->plus, .center = center},
                   {center ? difference->inputs[0] : x});
}

bool holds_only_zeros(const ir::Value& value) {
  return value.is_constant() && value.type == Type::F32 &&
         std::ranges::count(value.elements<float>(), 0.F) == value.shape.count();
}

// A gain, then an offset.
Replacement into_normalization(Graph& graph, const Node& node, int side) {
  const ValueId x = node.inputs[side], given = node.inputs[1 - side];
  const Node* before = graph.producer(x);
  if (graph.produced_by<fb::NormalizeT>(x) == nullptr || graph.only_reader(x) == nullptr ||
      !graph[given].is_constant() || graph[given].shape.rank() == 0)
    return std::nullopt;
  const int64_t size = graph[x].shape.back();
  if (graph[given].shape.back() != size || graph[given].shape.count() != size) return std::nullopt;
  const ValueId line = ir::reshape(graph, given, {size});
  std::vector<ValueId> inputs = before->inputs;
  if (is_binary(&node, BinaryKind::Mul) && inputs.size() == 1) {
    inputs = {inputs[0], line, ir::zero_bias(graph, size)};
  } else if (is_binary(&node, BinaryKind::Add) && inputs.size() == 3 &&
             holds_only_zeros(graph[inputs[2]])) {
    inputs[2] = line;
  } else {
    return std::nullopt;
  }
  graph.continue_from(*before);
  return graph.add_node(before->op, inputs)[0];
}

// where(isnan(p), 0, p)
Replacement as_guarded_softmax(Graph& graph, const Node& choice) {
  const ValueId x = choice.inputs[2];
  const Node* negation = graph.producer(choice.inputs[0]);
  const auto* softmax = graph.produced_by<fb::SoftmaxT>(x);
  if (softmax == nullptr || softmax->logarithm || !holds_only_zeros(graph[choice.inputs[1]]) ||
      !is_binary(negation, BinaryKind::Xor) || graph[x].shape != graph[choice.outputs[0]].shape ||
      graph[x].readers.size() + graph[x].output_uses != 3)
    return std::nullopt;
  const Node* comparison = graph.producer(negation->inputs[0]);
  const ir::Value& truth = graph[negation->inputs[1]];
  if (!is_binary(comparison, BinaryKind::Equal) || comparison->inputs != std::vector{x, x} ||
      !truth.is_constant() || truth.shape.count() != 1 || truth.elements<uint8_t>()[0] != 1)
    return std::nullopt;
  graph.continue_from(*graph.producer(x));
  return graph.add(fb::SoftmaxT{.axis = softmax->axis, .nan_to_zero = true},
                   graph.producer(x)->inputs);
}

Replacement fused(Graph& graph, const Node& node) {
  const ir::Value& result = graph[node.outputs[0]];
  if (result.type != Type::F32 || result.shape.count() == 0) return std::nullopt;
  if (node.as<fb::SelectT>() != nullptr) return as_guarded_softmax(graph, node);
  for (int side = 0; node.as<fb::BinaryT>() != nullptr && side < 2; ++side) {
    if (graph[node.inputs[side]].shape != result.shape) continue;
    if (side == 0 && is_binary(&node, BinaryKind::Div)) return as_normalization(graph, node);
    // A mask that hides nothing.
    const Node* reader = graph.only_reader(node.outputs[0]);
    if (is_binary(&node, BinaryKind::Add) && reader != nullptr &&
        reader->as<fb::SoftmaxT>() != nullptr && holds_only_zeros(graph[node.inputs[1 - side]]))
      return node.inputs[side];
    if (const Replacement merged = into_normalization(graph, node, side)) return merged;
  }
  return std::nullopt;
}

}  // namespace

void fuse_rows(Graph& graph) { ir::rewrite(graph, &fused); }

}  // namespace knap::passes
