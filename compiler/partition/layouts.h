// Convolutions get the blocked layout, and so does what can follow them cheaply.
#pragma once

#include "compiler/partition/fp16_scaling.h"

namespace knap::partition {

// Sets the assignments' lanes. The nodes that compute in FP16 have their precision.
void choose_layouts(ir::Graph& graph, const HalfScalings& halves = {}, int int8_lanes = kLanes);

// The layout in which a node leaves its result, and in which it takes each input.
int lanes_written(const ir::Graph& graph, ir::ValueId value);
int lanes_read(const ir::Graph& graph, const ir::Node& node, size_t input);

// As a blocked operand of an elementwise operator has to be.
inline Shape with_four_axes(const Shape& shape) { return broadcast(shape, {1, 1, 1, 1}); }

}  // namespace knap::partition
