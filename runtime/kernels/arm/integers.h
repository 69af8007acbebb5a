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

// Keeps a result in its place among the others that pass through here.
template <class Vector>
[[gnu::always_inline]] inline Vector in_order(Vector value) {
  asm volatile("" : "+w"(value));
  return value;
}

// Saturates pairs of vectors into one each: all lower halves first, as the upper ones wait for
// them.
template <class Wide, class Narrow, int Count>
[[gnu::always_inline]] inline void narrow_all(const Wide (&wide)[2 * Count], Narrow (&out)[Count]) {
  const auto half = [](Wide value) {
    if constexpr (sizeof(value[0]) == 4) {
      return vqmovn_s32(value);
    } else {
      return vqmovn_s16(value);
    }
  };
  decltype(half(wide[0])) lower[Count];
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) lower[i] = in_order(half(wide[2 * i]));
#pragma GCC unroll 4
  for (int i = 0; i < Count; ++i) {
    if constexpr (sizeof(wide[0][0]) == 4) {
      out[i] = in_order(vcombine_s16(lower[i], half(wide[2 * i + 1])));
    } else {
      out[i] = in_order(vcombine_s8(lower[i], half(wide[2 * i + 1])));
    }
  }
}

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

template <int Count>
[[gnu::always_inline]] inline void to_floats(const int8_t* bytes, float32x4_t (&floats)[Count]) {
  int16x8_t shorts[Count / 2];
  int32x4_t words[Count];
#pragma GCC unroll 4
  for (int i = 0; i < Count / 2; ++i) shorts[i] = in_order(vmovl_s8(vld1_s8(bytes + 8 * i)));
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i)
    words[i] = in_order(
        vmovl_s16(i % 2 == 0 ? vget_low_s16(shorts[i / 2]) : vget_high_s16(shorts[i / 2])));
#pragma GCC unroll 8
  for (int i = 0; i < Count; ++i) floats[i] = in_order(vcvtq_f32_s32(words[i]));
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

// Indices and results move a word at a time, as loads and stores are what
// a core has fewest of.
[[gnu::noinline]] inline void look_up_shorts(const int8_t* table, const int16_t* indices,
                                             int8_t* out, int count) {
  constexpr int kPerWord = sizeof(uintptr_t) / 2, kWords = kBlock / kPerWord;
  for (const int16_t* end = indices + count; indices != end; indices += kBlock, out += kBlock) {
    uintptr_t words[kWords], results[kBlock];
#pragma GCC unroll 8
    for (int w = 0; w < kWords; ++w) words[w] = load<uintptr_t>(indices + w * kPerWord);
#pragma GCC unroll 16
    for (int c = 0; c < kBlock; ++c) {
      results[c] = static_cast<uint16_t>(words[c / kPerWord] >> c % kPerWord * 16);
      asm volatile("" : "+r"(results[c]));  // keeps the stages apart, for in-order cores
    }
#pragma GCC unroll 16
    for (uintptr_t& result : results) {
      result = static_cast<uint8_t>(table[result]);
      asm volatile("" : "+r"(result));
    }
#pragma GCC unroll 4
    for (int width = 1; width < 2 * kPerWord; width *= 2) {
#pragma GCC unroll 8
      for (int c = 0; c < kBlock; c += 2 * width) {
        results[c] |= results[c + width] << 8 * width;
        asm volatile("" : "+r"(results[c]));
      }
    }
#pragma GCC unroll 4
    for (int c = 0; c < kBlock; c += 2 * kPerWord) store(out + c, results[c]);
  }
}

}  // namespace
}  // namespace knap::kernels
