// The order of a PackedProduct's weights, which is the one that the NPU reads: group of kernels,
// slice of channels, kernel, channel. The last slice is stored short.
#pragma once

#include "runtime/core/shape.h"

namespace knap {

inline constexpr int64_t kPackedGroup = 16, kPackedSlice = 32, kPackedLanes = 8;

// The channels that are stored for each kernel. No slice has three blocks.
inline int64_t packed_depth(int64_t channels) {
  const int64_t blocks = ceil_div(channels, kPackedLanes);
  return kPackedLanes * (blocks % 4 == 3 ? blocks + 1 : blocks);
}

}  // namespace knap
