// The geometry of a sliding window, for convolution and pooling.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/core/error.h"

namespace knap {

// An INT8 Interpolate's weights have this many bits after the point.
inline constexpr int kInterpolationBits = 6;

// Far above any real window, and low enough that no product of these overflows.
inline constexpr int64_t kMaxWindowValue = int64_t{1} << 24;

inline void require_window(const std::vector<int64_t>& values, size_t count, int64_t lowest,
                           const char* what) {
  require(values.size() == count, "it has ", values.size(), " ", what, " instead of ", count);
  for (const int64_t value : values) {
    require(value >= lowest && value <= kMaxWindowValue, "its ", what, " hold ", value,
            ", outside the limit of ", lowest, "..", kMaxWindowValue);
  }
}

constexpr int64_t window_extent(int64_t kernel, int64_t dilation) {
  return (kernel - 1) * dilation + 1;
}

}  // namespace knap
