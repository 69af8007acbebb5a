#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

Replacement with_residual_fused(Graph& graph, const Node& node) {
  if (!is_binary(&node, fb::BinaryKind::Add) || graph[node.outputs[0]].type != Type::F32 ||
      TensorType(graph[node.inputs[0]]) != TensorType(graph[node.inputs[1]]))
    return std::nullopt;
  for (const int side : {1, 0}) {
    const Node* conv = private_conv(graph, node.inputs[side]);
    if (conv == nullptr || conv->inputs.size() > 3) continue;
    fb::ConvT op = *conv->as<fb::ConvT>();
    op.residual =
        has_activation(op) ? fb::Residual::AfterActivation : fb::Residual::BeforeActivation;
    std::vector<ValueId> inputs = conv->inputs;
    inputs.push_back(node.inputs[1 - side]);
    return add_conv(graph, *conv, op, inputs);
  }
  return std::nullopt;
}

}  // namespace

void fuse_residuals(Graph& graph) { ir::rewrite(graph, &with_residual_fused); }

}  // namespace knap::passes
