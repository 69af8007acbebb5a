#pragma once

#include "compiler/ops/table.h"

namespace knap::ops {

// NumPy's matmul. With constant weights it is a pointwise convolution, which every target has.
ValueId multiply_matrices(ir::Graph& graph, ValueId a, ValueId b);

// The same for a matrix `b` that is stored transposed.
ValueId multiply_by_rows(ir::Graph& graph, ValueId a, ValueId b);

// alpha * a * b, transposed as the node's attributes say.
ValueId gemm_product(const SourceNode& node, ValueId a, ValueId b);

}  // namespace knap::ops
