// Conversions and look-ups. The scalar kernels take what is left over, and what ARMv7 has no
// instruction for.
#pragma once

#include "runtime/kernels/arm/integers.h"

namespace knap::kernels {
namespace {

inline void dequantize_bytes(Quant quant, const int8_t* in, float* out, ptrdiff_t count) {
  const int16x8_t zero = vdupq_n_s16(static_cast<int16_t>(quant.zero));
  // ARMv7's vectors take a subnormal scale for zero.
  const ptrdiff_t whole = quant.scale < __FLT_MIN__ ? 0 : count / 8 * 8;
  for (ptrdiff_t i = 0; i < whole; i += 8) {
    const float32x4x2_t values = to_floats(vsubq_s16(vmovl_s8(vld1_s8(in + i)), zero));
    vst1q_f32(out + i, vmulq_n_f32(values.val[0], quant.scale));
    vst1q_f32(out + i + 4, vmulq_n_f32(values.val[1], quant.scale));
  }
  kScalar.dequantize(quant, in + whole, out + whole, count - whole);
}

inline bool quantize_floats(Quant quant, const float* in, int8_t* out, ptrdiff_t count) {
  ptrdiff_t i = 0;
  bool met_nan = false;
#if defined(__aarch64__)
  const int16x8_t zero = vdupq_n_s16(static_cast<int16_t>(quant.zero));
  float32x4_t largest = vdupq_n_f32(0);  // FMAX keeps a NaN
  const auto scaled = [&](ptrdiff_t at) {
    const float32x4_t value = vdivq_f32(vld1q_f32(in + at), vdupq_n_f32(quant.scale));
    largest = vmaxq_f32(largest, value);
    return vmaxnmq_f32(value, vdupq_n_f32(-256));  // NaN goes to the bottom
  };
  for (; i + 8 <= count; i += 8)
    vst1_s8(out + i, vqmovn_s16(vqaddq_s16(round_to_shorts(scaled(i), scaled(i + 4)), zero)));
  met_nan = __builtin_isnan(vmaxvq_f32(largest));
#endif
  return kScalar.quantize(quant, in + i, out + i, count - i) || met_nan;
}

inline void look_up_bytes(const int8_t* table, const int8_t* in, int8_t* out, ptrdiff_t count) {
  ptrdiff_t i = 0;
#if defined(__aarch64__)
  const int8x16x4_t first = vld1q_s8_x4(table), second = vld1q_s8_x4(table + 64),
                    third = vld1q_s8_x4(table + 128), fourth = vld1q_s8_x4(table + 192);
  for (; i + 16 <= count; i += 16) {
    // An index past a quarter's 64 entries gives zero.
    const uint8x16_t value = vreinterpretq_u8_s8(vld1q_s8(in + i));
    vst1q_s8(out + i, vqtbl4q_s8(first, value ^ 0x80) | vqtbl4q_s8(second, value ^ 0xc0) |
                          vqtbl4q_s8(third, value) | vqtbl4q_s8(fourth, value ^ 0x40));
  }
#endif
  kScalar.lookup_i8(table, in + i, out + i, count - i);
}

inline void halves_to_floats(const uint16_t* in, float* out, ptrdiff_t out_step, ptrdiff_t groups) {
#if defined(__aarch64__)
  for (; groups > 0; --groups, in += kHalfBlock, out += out_step) {
    const float16x8_t halves = vreinterpretq_f16_u16(vld1q_u16(in));
    vst1q_f32(out, vcvt_f32_f16(vget_low_f16(halves)));
    vst1q_f32(out + 4, vcvt_high_f32_f16(halves));
  }
#else
  kScalar.widen_halves(in, out, out_step, groups);
#endif
}

inline void floats_to_halves(const float* in, ptrdiff_t in_step, uint16_t* out, ptrdiff_t groups) {
#if defined(__aarch64__)
  for (; groups > 0; --groups, in += in_step, out += kHalfBlock) {
    const float16x8_t halves = vcvt_high_f16_f32(vcvt_f16_f32(vld1q_f32(in)), vld1q_f32(in + 4));
    vst1q_u16(out, vreinterpretq_u16_f16(halves));
  }
#else
  kScalar.narrow_to_halves(in, in_step, out, groups);
#endif
}

}  // namespace
}  // namespace knap::kernels
