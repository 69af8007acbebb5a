// The order of weights that the chips share.
#pragma once

#include "runtime/npu/chip.h"

namespace knap::npu {

// By group of kernels, slice of 32 input channels, tap, kernel and channel, into zeroed memory.
// With more rows than the weights, each group's second half repeats its first, that much lower.
void pack_kernels(const View& weights, const PackedShape& padded, int64_t group, std::byte* packed);

// Refuses all but INT8 weights that fit the direct or the depthwise form.
void require_int8_form(fb::NpuWeights form, const TensorType& weights);

}  // namespace knap::npu
