// Rows of nearly equal score change places in a TopK or an NMS, and a class changes in an ArgMax,
// however small the error. So such outputs are judged by the values that they were chosen from.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::quantize {

// As messages call it.
inline std::string output_title(const std::string& name) { return "output '" + name + "'"; }

// The same graph and ids, with those values as outputs in their place. An output's name is then how
// messages call it. A ranking that further layers follow is left as it is.
ir::Graph with_judged_outputs(ir::Graph graph);

}  // namespace knap::quantize
