// What every part of the simulator uses: types and rounding.
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "runtime/core/half.h"
#include "runtime/npu/chips/rk3588/registers.h"
#include "targets/rockchip/sim/access.h"

namespace knap::rk3588::sim {

using rockchip::sim::expect;
using rockchip::sim::hex;
using rockchip::sim::load;
using rockchip::sim::store;

// The values of the precision fields.
inline constexpr int kInt8 = 0;
inline constexpr int kInt16 = 1;
inline constexpr int kFp16 = 2;
inline constexpr int kInt32 = 4;
inline constexpr int kFp32 = 5;

// Of a cube in the DPU or PPU, whose fields go up to 8192.
inline constexpr int kLargestProvenSide = 8176;

constexpr int bytes_of(int64_t precision) {
  return precision == kInt8 ? 1 : precision <= kFp16 ? 2 : 4;
}
constexpr int lanes_of(int64_t precision) { return kAtomBytes / bytes_of(precision); }

// For forms that the chip may well run, but whose behaviour nobody has described.
inline void expect_modelled(bool holds, const char* form) {
  expect(holds, "the simulator has no model of ", form);
}

constexpr int64_t divide_up(int64_t x, int64_t n) { return (x + n - 1) / n; }
constexpr int64_t round_up(int64_t x, int64_t n) { return divide_up(x, n) * n; }

constexpr int64_t sign_extend(int64_t bits, int width) {
  return bits << (64 - width) >> (64 - width);
}

template <class T>
constexpr T saturate(int64_t value) {
  return static_cast<T>(
      std::clamp<int64_t>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

// The bits that a right shift drops.
constexpr int64_t fraction(int64_t value, int shift) {
  return static_cast<int64_t>(value & ((uint64_t{1} << shift) - 1));
}

// value / 2^shift + offset to the nearest integer, ties to even.
constexpr int64_t round_to_even(int64_t value, int shift, int64_t offset = 0) {
  if (shift == 0) return value + offset;
  const int64_t odd = ((value >> shift) + offset) & 1;
  return ((value + (int64_t{1} << (shift - 1)) - 1 + odd) >> shift) + offset;
}

constexpr int64_t round_away(int64_t value, int shift) {
  if (shift == 0) return value;
  return (value + (int64_t{1} << (shift - 1)) - (value < 0 ? 1 : 0)) >> shift;
}

}  // namespace knap::rk3588::sim
