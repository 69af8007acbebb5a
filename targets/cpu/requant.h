#pragma once

#include "compiler/ir/graph.h"

namespace knap::cpu {

// Gives each INT8 convolution that has no arithmetic yet the CPU's, and fuses the add after it.
void lower_int8_convolutions(ir::Graph& graph);

}  // namespace knap::cpu
