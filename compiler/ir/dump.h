#pragma once

#include <string>

#include "compiler/ir/graph.h"

namespace knap::ir {

// One line for each node, with values numbered in order of appearance.
std::string dump(const Graph& graph);

}  // namespace knap::ir
