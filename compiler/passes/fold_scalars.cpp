// Every rewrite here gives the same bits, as a Floor or an Equal may follow.
#include <cmath>

#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

using fb::BinaryKind;
using fb::UnaryKind;

// Adding this changes no value, not even a negative zero.
constexpr float kNoOffset = -0.F;

ValueId affine(Graph& graph, ValueId x, float gain, float offset) {
  if (gain == 1 && offset == 0) return x;
  const Node* before = graph.producer(x);
  if (gain == 1 && is_unary(before, UnaryKind::Affine) &&
      before->as<fb::UnaryT>()->function.beta() == 0) {
    return ir::unary(graph, before->inputs[0], UnaryKind::Affine,
                     before->as<fb::UnaryT>()->function.alpha(), offset);
  }
  return ir::unary(graph, x, UnaryKind::Affine, gain, offset);
}

Replacement with_scalars_folded(Graph& graph, const Node& node) {
  const auto* binary = node.as<fb::BinaryT>();
  if (binary == nullptr) return std::nullopt;
  for (const int side : {1, 0}) {
    const auto number = ir::scalar_of(graph, node.inputs[side]);
    const ValueId x = node.inputs[1 - side];
    if (!number || !std::isfinite(*number) || graph[x].shape != graph[node.outputs[0]].shape)
      continue;
    int exponent = 0;
    const bool inverts_exactly =
        std::abs(std::frexp(*number, &exponent)) == 0.5F && std::isnormal(*number);
    switch (binary->kind) {
      case BinaryKind::Add:
        return affine(graph, x, 1, *number);
      case BinaryKind::Sub:
        return side == 1 ? affine(graph, x, 1, -*number) : affine(graph, x, -1, *number);
      case BinaryKind::Mul:
        return affine(graph, x, *number, kNoOffset);
      case BinaryKind::Max:
        return ir::unary(graph, x, UnaryKind::Clip, *number, ir::kInfinity);
      case BinaryKind::Min:
        return ir::unary(graph, x, UnaryKind::Clip, -ir::kInfinity, *number);
      case BinaryKind::Div:
        if (side == 1 && inverts_exactly) return affine(graph, x, 1 / *number, kNoOffset);
        break;
      case BinaryKind::Pow:
        if (side == 1 && *number == 2) return ir::unary(graph, x, UnaryKind::Square);
        break;
      default:
        break;
    }
  }
  return std::nullopt;
}

}  // namespace

void fold_scalars(Graph& graph) { ir::rewrite(graph, &with_scalars_folded); }

}  // namespace knap::passes
