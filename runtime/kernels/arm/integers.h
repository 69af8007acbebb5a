// Widening, rounding and narrowing, written once for aarch64 and ARMv7.
#pragma once

#include <arm_neon.h>

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/vector.h"

namespace knap::kernels {
namespace {

#if defined(__aarch64__)
inline constexpr bool kIs64Bit = true;
#else
inline constexpr bool kIs64Bit = false;
#endif

inline int16x8_t narrow(int32x4_t low, int32x4_t high) {
  return vcombine_s16(vqmovn_s32(low), vqmovn_s32(high));
}

inline int32x4_t narrow(int64x2_t low, int64x2_t high) {
  return vcombine_s32(vqmovn_s64(low), vqmovn_s64(high));
}

inline float32x4x2_t to_floats(int16x8_t values) {
  return {{vcvtq_f32_s32(vmovl_s16(vget_low_s16(values))),
           vcvtq_f32_s32(vmovl_s16(vget_high_s16(values)))}};
}

inline int32x4_t round_even(float32x4_t values) {
#if defined(__aarch64__)
  return vcvtnq_s32_f32(values);
#else
  const float32x4_t held = vminq_f32(vmaxq_f32(values, vdupq_n_f32(-65536)), vdupq_n_f32(65536));
  return vsubq_s32(vreinterpretq_s32_f32(vaddq_f32(held, vdupq_n_f32(kRoundingMagic))),
                   vdupq_n_s32(kRoundingMagicBits));
#endif
}

// To the nearest even integer, held to 16 bits.
inline int16x8_t round_to_shorts(float32x4_t low, float32x4_t high) {
  return narrow(round_even(low), round_even(high));
}

// One pixel of a block.
inline void look_up_block(const int8_t* table, const auto* indices, int8_t* out) {
#pragma GCC unroll 16
  for (int c = 0; c < kBlock; ++c) out[c] = table[indices[c]];
}

}  // namespace
}  // namespace knap::kernels
