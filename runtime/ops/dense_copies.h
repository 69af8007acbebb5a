#pragma once

#include "runtime/ops/op.h"

namespace knap {

// For an operator of one input and one output that cannot skip the gaps between surfaces. Only maps
// whose pixels are no multiple of four have those, and most such maps are small.
std::unique_ptr<Kernel> on_dense_copies(const fb::OpUnion& op, const Setup& setup);

}  // namespace knap
