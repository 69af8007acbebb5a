#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace knap::rockchip::sim {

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

}  // namespace knap::rockchip::sim
