#pragma once

#include "runtime/ops/op.h"

namespace knap {

// The vectorised form of a function, if it has one. Only these fuse into an FP32 convolution.
std::optional<kernels::Activation> as_activation(const fb::Function& function);

// `in` may be `out`.
void apply_function(const fb::Function& function, const kernels::Kernels& kernels, const float* in,
                    float* out, int64_t count);

}  // namespace knap
