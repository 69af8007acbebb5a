// The pooling tasks that the chip finishes. Any other hangs it.
#pragma once

#include <cstdint>

#include "runtime/core/shape.h"

namespace knap::npu {

// The PPU keeps a line of partial results for each output row that an input row feeds.
inline int64_t max_pooled_width(int64_t window_height, int64_t row_stride) {
  const int64_t lines = ceil_div(window_height, row_stride);
  return lines <= 2 ? 64 : lines <= 4 ? 32 : 16;
}

inline bool pools_along_axis(int64_t window, int64_t stride, int64_t padding) {
  return stride <= window && padding < window;
}

}  // namespace knap::npu
