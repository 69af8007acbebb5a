// A row of NPU layers between CPU steps costs a job of its own, which a short row is not worth.
#pragma once

#include "compiler/partition/fp16_scaling.h"
#include "compiler/target.h"

namespace knap::partition {

struct Candidate {
  ir::NodeId node;
  Offer offer;
};

// `candidates` has every node, in running order. They have their precisions and layouts.
// Float nodes that it refuses leave `halves`.
void refuse_short_trips(const ir::Graph& graph, HalfScalings& halves, const Target::Traits& target,
                        std::vector<Candidate>& candidates);

}  // namespace knap::partition
