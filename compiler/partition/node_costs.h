// The frame's costs for nodes that have no layout yet.
#pragma once

#include "compiler/ir/graph.h"
#include "compiler/partition/frame_costs.h"

namespace knap::partition {

inline std::vector<View> views_of(const ir::Graph& graph, const std::vector<ir::ValueId>& values) {
  std::vector<View> views;
  for (const ir::ValueId value : values) views.push_back(View::dense(graph[value]));
  return views;
}

inline int64_t multiplies_of(const ir::Graph& graph, const ir::Node& node) {
  return multiplies_of(node.op, views_of(graph, node.inputs), View::dense(graph[node.outputs[0]]));
}

inline float time_on_cpu(const ir::Graph& graph, const ir::Node& node, const FrameCosts& costs) {
  return costs.on_cpu(node.op, views_of(graph, node.inputs), View::dense(graph[node.outputs[0]]));
}

}  // namespace knap::partition
