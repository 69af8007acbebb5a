// The arithmetic of chips that compute in INT8 only. Each chip's simulator decodes its registers
// into these terms.
#pragma once

#include "runtime/core/function_ref.h"
#include "targets/rockchip/sim/rounding.h"
#include "targets/rockchip/sim/traffic.h"

namespace knap::rockchip::sim {

struct Window {
  int64_t input, output, kernel, stride, before;

  // What the last window reaches beyond the input.
  int64_t after() const {
    return std::max<int64_t>((output - 1) * stride + kernel - before - input, 0);
  }
  void expect_sound() const;
};

// What BS does to a channel: (sum + sum of inputs * gain + bias) * multiplier.
struct ChannelOperands {
  int32_t bias = 0;
  int16_t gain = 0, multiplier = 1;
};

struct Int8Convolution {
  Window y, x;
  bool depthwise;
  int64_t channels;
  std::vector<int16_t> input;             // row, column, channel
  std::vector<int16_t> weights;           // kernel, tap, channel; depthwise has one kernel
  std::vector<int16_t> above, beside;     // the pixel in padding rows, and in padding columns
  std::vector<ChannelOperands> operands;  // one for each channel that is written
  int shift = 0, negative_shift = 0;

  int64_t taps() const { return y.kernel * x.kernel; }
  void read_input(const Surfaces<const std::byte>& surfaces);
  // Stored by group of kernels, slice of 32 channels, tap, kernel and channel, with short last
  // ones.
  void read_weights(const std::byte* bytes, int64_t kernels, int64_t group);

  // `finish` gets one pixel's values as BS leaves them, and has to leave bytes.
  using Finish = FunctionRef<void(int64_t y, int64_t x, std::span<int64_t> values)>;
  void run(const Surfaces<std::byte>& output, Finish finish) const;
};

struct OutputConverter {
  int64_t scale, offset;
  int shift;
  bool ties_away;

  // Says whether a tie decided a result.
  bool convert(std::span<int64_t> values) const;
};

// `distance` is from the table's start. Sets `rounded` if that matters.
inline int64_t interpolate(std::span<const int16_t> table, int64_t distance, int step_bits,
                           bool& rounded) {
  const int64_t index = distance >> step_bits, part = fraction(distance, step_bits);
  if (part == 0) return table[index];
  const int64_t rise = (table[index + 1] - table[index]) * part;
  rounded |= fraction(rise, step_bits) != 0;
  return round_to_even(rise, step_bits, table[index]);
}

struct Int8Pooling {
  enum Method { kAverage, kMax, kMin };

  Window y, x;
  Method method;
  int64_t padding;
  double reciprocal;  // of the window's size; 0 to divide exactly

  void run(const Surfaces<const std::byte>& input, const Surfaces<std::byte>& output) const;
};

}  // namespace knap::rockchip::sim
