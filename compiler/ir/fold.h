// Constant folding, on the runtime's own kernels.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::ir {

// Zeroed memory for a constant, and a pointer through which to fill it.
std::pair<Data, std::byte*> allocate(int64_t bytes);

// The outputs' data, if the inputs are constants and the result is worth storing.
std::optional<std::vector<Data>> fold(Graph& graph, const fb::OpUnion& op,
                                      const std::vector<ValueId>& inputs, const Types& outputs);

// A function applied to each of `values`.
std::vector<float> evaluate(const fb::Function& function, std::vector<float> values);

}  // namespace knap::ir
