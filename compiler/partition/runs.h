// Orders the nodes so that a frame goes to the NPU as seldom as it can.
#pragma once

#include <unordered_map>

#include "compiler/ir/graph.h"

namespace knap::partition {

// For each node the earliest phase in which it can run: the NPU has the odd ones, the CPU the even.
// `converts` tells whether the CPU has to touch an input first.
using Phases = std::unordered_map<ir::NodeId, int>;
Phases earliest_phases(const ir::Graph& graph, const std::vector<ir::NodeId>& order,
                       FunctionRef<bool(ir::NodeId)> on_npu,
                       FunctionRef<bool(const ir::Node&, size_t input)> converts);

// The NPU's nodes run as early as they can, and the CPU's as late.
void group_npu_runs(ir::Graph& graph);

}  // namespace knap::partition
