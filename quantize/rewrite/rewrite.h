#pragma once

#include "quantize/scheme/scheme.h"

namespace knap::quantize {

// The graph in INT8. It must be equalised by the scheme's gains already. Convolutions come out
// without their arithmetic, which is the target's to fill in.
// `counterparts` receives what stands for each value; some in a float tail have none.
ir::Graph to_int8(const ir::Graph& graph, const Scheme& scheme,
                  ir::Counterparts* counterparts = nullptr);

// Likewise for a graph with pinned scales, which needs no scheme.
ir::Graph pinned_to_int8(const ir::Graph& graph);

}  // namespace knap::quantize
