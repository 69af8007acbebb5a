// Where a node wants a value in another precision or layout than its producer leaves it in.
#pragma once

#include "compiler/partition/fp16_scaling.h"

namespace knap::partition {

// How a value lies in memory.
struct Form {
  int lanes = 0;
  std::optional<HalfForm> halves;  // if it is FP32 in the graph, and FP16 in memory

  auto operator<=>(const Form&) const = default;
};

Form form_written(const ir::Graph& graph, ir::ValueId value, const HalfScalings& halves);
Form form_read(const ir::Graph& graph, const ir::Node& node, size_t input,
               const HalfScalings& halves);

// Gives every value the type and layout of its producer's assignment, and converts it just before
// the first reader that needs that. Tells what became of each value.
ir::Counterparts insert_conversions(ir::Graph& graph, const HalfScalings& halves = {});

// Makes a float graph runnable on the CPU as it is.
ir::Counterparts lay_out(ir::Graph& graph);

}  // namespace knap::partition
