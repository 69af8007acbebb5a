#include <cmath>

#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

using fb::BinaryKind;

// The constant as one value for each channel, if that is what it broadcasts as.
Replacement per_channel(Graph& graph, ValueId operand, int64_t channels) {
  const ir::Value& value = graph[operand];
  const Shape wanted{1, channels, 1, 1};
  if (!value.is_constant() || value.type != Type::F32 || broadcast(value.shape, wanted) != wanted ||
      !std::ranges::all_of(value.elements<float>(), [](float x) { return std::isfinite(x); })) {
    return std::nullopt;
  }
  const ValueId spread = ir::reshape(graph, ir::expand(graph, operand, wanted), {channels});
  return graph[spread].is_constant() ? Replacement(spread) : std::nullopt;
}

Replacement folded_into_conv(Graph& graph, const Node& node) {
  const auto* binary = node.as<fb::BinaryT>();
  if (binary == nullptr || binary->kind > BinaryKind::Div) return std::nullopt;
  const bool scales = binary->kind == BinaryKind::Mul || binary->kind == BinaryKind::Div;
  const bool commutes = binary->kind == BinaryKind::Add || binary->kind == BinaryKind::Mul;
  for (int side = 0; side < (commutes ? 2 : 1); ++side) {
    const Node* conv = private_conv(graph, node.inputs[side]);
    if (conv == nullptr || has_activation(*conv->as<fb::ConvT>()) || conv->inputs.size() > 3)
      continue;
    const int64_t channels = graph[conv->outputs[0]].shape[1];
    const Replacement operand = per_channel(graph, node.inputs[1 - side], channels);
    if (!operand || (binary->kind == BinaryKind::Div &&
                     std::ranges::count(graph[*operand].elements<float>(), 0.F) > 0))
      continue;
    std::vector<ValueId> inputs = conv->inputs;
    if (scales)
      inputs[1] = ir::binary(graph, binary->kind, inputs[1],
                             ir::reshape(graph, *operand, {channels, 1, 1, 1}));
    inputs[2] = ir::binary(graph, binary->kind, inputs[2], *operand);
    return add_conv(graph, *conv, *conv->as<fb::ConvT>(), inputs);
  }
  return std::nullopt;
}

}  // namespace

void fold_into_conv(Graph& graph) { ir::rewrite(graph, &folded_into_conv); }

}  // namespace knap::passes
