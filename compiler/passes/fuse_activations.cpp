#include "compiler/passes/match.h"
#include "runtime/ops/unary.h"

namespace knap::passes {
namespace {

Replacement with_activation_fused(Graph& graph, const Node& node) {
  const auto* unary = node.as<fb::UnaryT>();
  const Node* conv = private_conv(graph, node.inputs[0]);
  if (unary == nullptr || conv == nullptr || conv->assignment.has_half_tensors() ||
      !as_activation(unary->function))
    return std::nullopt;
  fb::ConvT op = *conv->as<fb::ConvT>();
  if (has_activation(op) || op.residual == fb::Residual::AfterActivation) return std::nullopt;
  op.activation = unary->function;
  return add_conv(graph, *conv, op, conv->inputs);
}

}  // namespace

void fuse_activations(Graph& graph) { ir::rewrite(graph, &with_activation_fused); }

}  // namespace knap::passes
