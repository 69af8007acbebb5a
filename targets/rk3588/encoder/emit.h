// Decides which steps of a planned program run on the NPU, and gives those their words.
#pragma once

#include "runtime/core/function_ref.h"
#include "runtime/core/tensor.h"

namespace knap::rk3588 {

// `constant_at` gives the bytes at an offset into the model's constants.
void emit(fb::ModelT& model, FunctionRef<const std::byte*(uint64_t offset)> constant_at,
          bool proven_only);

}  // namespace knap::rk3588
