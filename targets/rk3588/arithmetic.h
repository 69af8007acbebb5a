#pragma once

#include "compiler/ir/graph.h"

namespace knap::rk3588 {

// Gives the INT8 convolutions that the NPU can run its arithmetic, and fuses sums into them.
void lower_int8_convolutions(ir::Graph& graph, bool proven_only);
// Likewise for sums that stand alone.
void lower_int8_sums(ir::Graph& graph);

}  // namespace knap::rk3588
