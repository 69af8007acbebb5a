// The input converter, the padding and the multipliers.
#pragma once

#include <cstdint>
#include <span>
#include <type_traits>
#include <vector>

#include "targets/rockchip/chips/rk3588/sim/cbuf.h"

namespace knap::rk3588::sim {

// Operand is int16_t for int8. For fp16 it is double, in which products are exact.
template <class Operand>
class MacArray {
 public:
  static constexpr bool kIsInteger = std::is_integral_v<Operand>;
  using Sum = std::conditional_t<kIsInteger, int64_t, float>;

  MacArray(Task& task, const Convolution& conv, const Cbuf& cbuf);

  // One output row, pixel by pixel with `pitch` values each. `input_sums` is for int8 only.
  void compute_row(int64_t y, int64_t pitch, std::span<Sum> sums, std::span<int32_t> input_sums);

 private:
  static Operand element(const std::vector<std::byte>& bytes, int64_t index);
  void unpack_image(Task& task, const std::vector<std::byte>& bytes);
  void unpack_surfaces(const std::vector<std::byte>& bytes);
  void unpack_weights(const std::vector<std::byte>& bytes);
  void set_padding(Task& task);
  void gather_window(int64_t y, int64_t x);
  void multiply_direct(Sum* sums, int32_t* input_sums) const;
  void multiply_depthwise(Sum* sums, int32_t* input_sums) const;

  const Convolution& conv_;
  std::vector<Operand> input_;    // row, column, channel
  std::vector<Operand> padding_;  // one pixel
  std::vector<Operand> window_;   // tap, channel
  // Depthwise: like the window. int8: one window for each kernel.
  // fp16: kernel group, tap, channel, kernel within the group.
  std::vector<Operand> weights_;
};

}  // namespace knap::rk3588::sim
