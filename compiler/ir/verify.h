#pragma once

#include "compiler/ir/graph.h"

namespace knap::ir {

// Checks the edges in both directions and reruns every shape rule. A failure is the compiler's bug.
void verify(const Graph& graph);

}  // namespace knap::ir
