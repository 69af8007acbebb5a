#include "compiler/partition/runs.h"

namespace knap::partition {

Phases earliest_phases(const ir::Graph& graph, const std::vector<ir::NodeId>& order,
                       FunctionRef<bool(ir::NodeId)> on_npu,
                       FunctionRef<bool(const ir::Node&, size_t input)> converts) {
  Phases phases;
  for (const ir::NodeId id : order) {
    const ir::Node& node = graph[id];
    int phase = 0;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const auto producer = graph[node.inputs[i]].producer;
      if (!producer) continue;
      const int given = phases.at(*producer);
      phase = std::max(phase, given + (given % 2 == 1 && converts(node, i) ? 1 : 0));
    }
    phases[id] = phase + ((phase % 2 == 1) != on_npu(id) ? 1 : 0);
  }
  return phases;
}

void group_npu_runs(ir::Graph& graph) {
  const std::vector<ir::NodeId> order = graph.order();
  const auto on_npu = [&](ir::NodeId id) {
    return graph[id].assignment.device == ir::Device::kNpu;
  };
  Phases phases =
      earliest_phases(graph, order, on_npu, [](const ir::Node&, size_t) { return false; });
  int last = 0;
  for (const auto& entry : phases) last = std::max(last, entry.second + entry.second % 2);
  for (size_t place = order.size(); place-- > 0;) {
    const ir::NodeId id = order[place];
    if (!on_npu(id)) {
      phases[id] = last;
      for (const ir::ValueId output : graph[id].outputs) {
        for (const ir::NodeId reader : graph[output].readers)
          phases[id] = std::min(phases[id], phases.at(reader) / 2 * 2);
      }
    }
    graph.set_position(id, phases[id] * order.size() + place);
  }
}

}  // namespace knap::partition
