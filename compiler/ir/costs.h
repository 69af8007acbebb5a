// Rough prices of an operator, for the budget. They err on the high side.
#pragma once

#include "runtime/ops/op.h"

namespace knap::ir {

// The steps to compute it once.
int64_t steps_to_run(const fb::OpUnion& op, const Types& in, const Types& out);

// The memory that its kernel takes when the model is loaded.
int64_t bytes_to_load(const fb::OpUnion& op, const Types& in, const Types& out);

}  // namespace knap::ir
