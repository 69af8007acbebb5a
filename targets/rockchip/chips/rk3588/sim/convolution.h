// What the CNA and CORE registers ask for.
#pragma once

#include <cstdint>

#include "targets/rockchip/chips/rk3588/sim/task.h"

namespace knap::rk3588::sim {

struct Convolution {
  struct Axis {
    int64_t input, output, kernel, stride, dilation, padding;
    int64_t spread = 1;  // a transposed convolution puts zeros between the pixels

    int64_t reach() const { return (kernel - 1) * dilation + 1; }
    // In the spread input. Outside it in the padding.
    int64_t position(int64_t out, int64_t tap) const {
      return out * stride + tap * dilation - padding;
    }
    bool holds(int64_t position) const { return position >= 0 && position <= (input - 1) * spread; }
    bool is_padded() const { return padding > 0 || !holds(position(output - 1, kernel - 1)); }
  };

  int64_t precision;
  bool depthwise;
  Axis x, y;
  int64_t image_channels;   // 1 to 4 for a packed image, else 0
  int64_t channels;         // of the input, in whole atoms
  int64_t weight_channels;  // stored for each tap
  int64_t kernels;
  int64_t output_channels;  // with padding
  Layout input;
  int64_t weight_address;
  int64_t weight_bytes;

  int64_t taps() const { return x.kernel * y.kernel; }
  int64_t atoms() const { return channels / lanes_of(precision); }
  // The channels that the multipliers put out together.
  int64_t group() const { return (depthwise ? 4 : 2) * lanes_of(precision); }
};

// Refuses registers that disagree or break a limit.
Convolution decode_convolution(Task& task);

}  // namespace knap::rk3588::sim
