#include "compiler/passes/match.h"

namespace knap::passes {

void weigh_probabilities(Graph& whole) {
  ir::rewrite(whole, [](Graph& graph, const Node& node) -> Replacement {
    const Shape x = graph[node.inputs[0]].shape;
    if (node.as<fb::ConvT>() == nullptr || graph[node.outputs[0]].type != Type::F32 ||
        x.count() == 0 || !is_expectation(graph, node))
      return std::nullopt;
    ValueId sums = ir::mat_mul(graph, ir::reshape(graph, node.inputs[1], {1, x[1]}),
                               ir::reshape(graph, node.inputs[0], {x[0], x[1], x.count(2, 4)}));
    if (ir::scalar_of(graph, node.inputs[2]) != 0)
      sums = ir::binary(graph, fb::BinaryKind::Add, sums, node.inputs[2]);
    return ir::reshape(graph, sums, graph[node.outputs[0]].shape);
  });
}

}  // namespace knap::passes
