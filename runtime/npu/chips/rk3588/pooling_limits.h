// The pooling tasks that the chip finishes. Any other hangs it.
#pragma once

#include <cstdint>

#include "runtime/core/shape.h"

namespace knap::rk3588 {

// The PPU keeps a line of partial results for each output row that an input row feeds.
inline int64_t max_pooled_width(int64_t window_height, int64_t row_stride) {
  const int64_t lines = ceil_div(window_height, row_stride);
  return lines <= 2 ? 64 : lines <= 4 ? 32 : 16;
}

}  // namespace knap::rk3588
