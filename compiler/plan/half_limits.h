// Which FP16 tensors a run has to look at, and what it may find there.
//
// An infinity between two NPU layers can vanish in the second one's ReLU, so the ends of a chain of
// layers do not show it. But the weights bound each tensor by the peaks of earlier ones, so that
// one look clears several layers.
#pragma once

#include <map>

#include "compiler/ir/graph.h"
#include "runtime/core/half.h"

namespace knap::plan {

// See Watch in model.fbs.
struct HalfLimits {
  // The limits of the tensors after it count from its peak.
  bool is_checkpoint = false;
  bool is_converted = false;  // the CPU then finds its peak in passing
  float floor = 0;
  float ceiling = kLargestHalf;
  std::vector<ir::ValueId> covers;
};

// For each value that an FP16 node reads or writes, constants aside.
std::map<ir::ValueId, HalfLimits> find_half_limits(const ir::Graph& graph);

}  // namespace knap::plan
