// IEEE binary16, converted in software so that every compiler and CPU agrees.
#pragma once

#include <cstdint>
#include <cstring>

namespace knap {

inline constexpr float kLargestHalf = 65504;
inline constexpr float kSmallestNormalHalf = 0x1p-14F;

template <class To, class From>
To reinterpret_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

inline float half_to_float(uint16_t half) {
  const uint32_t sign = (half & 0x8000U) << 16;
  const uint32_t shifted = (half & 0x7fffU) << 13;
  if (shifted >= 0x0f800000U) return reinterpret_bits<float>(sign | shifted | 0x7f800000U);
  if (shifted < 0x00800000U) {
    const float subnormal = static_cast<float>(half & 0x3ffU) * 0x1p-24F;
    return sign != 0 ? -subnormal : subnormal;
  }
  return reinterpret_bits<float>(sign | (shifted + 0x38000000U));
}

// Rounds to nearest, ties to even.
inline uint16_t float_to_half(float value) {
  const auto bits = reinterpret_bits<uint32_t>(value);
  const uint32_t sign = (bits >> 16) & 0x8000U;
  const uint32_t magnitude = bits & 0x7fffffffU;
  if (magnitude > 0x7f800000U) return sign | 0x7e00U;
  if (magnitude >= 0x477ff000U) return sign | 0x7c00U;
  if (magnitude < 0x38800000U) {
    // Floats just above 0.5 are spaced like subnormal halves, so the addition does the rounding.
    const float aligned = reinterpret_bits<float>(magnitude) + 0.5F;
    return sign | (reinterpret_bits<uint32_t>(aligned) - 0x3f000000U);
  }
  return sign | ((magnitude - 0x38000000U + 0xfffU + ((magnitude >> 13) & 1U)) >> 13);
}

}  // namespace knap
