#include "compiler/passes/match.h"

namespace knap::passes {

void postpone_tail(Graph& graph) {
  const std::vector<ir::NodeId> order = graph.order();
  std::set<ValueId> before_convolution;
  size_t last = 0;
  for (const ir::NodeId id : order) last = std::max(last, graph[id].origin.position);
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Node& node = graph[*id];
    const auto is_needed = [&](ValueId output) { return before_convolution.contains(output); };
    if (node.as<fb::ConvT>() != nullptr || std::ranges::any_of(node.outputs, is_needed)) {
      before_convolution.insert(node.inputs.begin(), node.inputs.end());
    } else {
      graph.set_position(*id, last + node.origin.position);
    }
  }
}

}  // namespace knap::passes
