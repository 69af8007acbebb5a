#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

Replacement merge(Graph& graph, const Node& node) {
  const Node* before = graph.producer(node.inputs[0]);
  if (before == nullptr || before->op.type != node.op.type) return std::nullopt;
  const ValueId source = before->inputs[0];
  if (const auto* reshape = node.as<fb::ReshapeT>())
    return ir::reshape(graph, source, reshape->shape);
  if (const auto* transpose = node.as<fb::TransposeT>()) {
    Shape order;
    for (const int64_t axis : transpose->order)
      order.push_back(before->as<fb::TransposeT>()->order[axis]);
    return ir::transpose(graph, source, order);
  }
  if (const auto* slice = node.as<fb::SliceT>()) {
    Shape starts = before->as<fb::SliceT>()->starts;
    Shape steps = before->as<fb::SliceT>()->steps;
    for (int axis = 0; axis < starts.rank(); ++axis) {
      starts[axis] += slice->starts[axis] * steps[axis];
      steps[axis] *= slice->steps[axis];
    }
    return ir::slice(graph, source, starts, steps, slice->shape);
  }
  return std::nullopt;
}

}  // namespace

void merge_views(Graph& graph) { ir::rewrite(graph, &merge); }

}  // namespace knap::passes
