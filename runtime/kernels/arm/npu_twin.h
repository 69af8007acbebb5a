// The NPU's integer arithmetic on widening multiplies. It gives the bytes of portable/npu.h.
#pragma once

#include "runtime/kernels/arm/integers.h"

namespace knap::kernels {
namespace {

// Gains as multiplier * 2^shift, where the shift is negative.
struct FixedGains {
  int32x2_t multipliers;
  int64x2_t shifts;
};

// Products stay under 2^56, so the longest shift leaves nothing: that covers a gain of zero too.
inline FixedGains to_fixed(float32x2_t gains) {
  const int32x2_t bits = vreinterpret_s32_f32(gains);
  const int32x2_t mantissa = vorr_s32(vand_s32(bits, vdup_n_s32(0x7fffff)), vdup_n_s32(0x800000));
  const int32x2_t sign = vshr_n_s32(bits, 31);
  const int32x2_t exponent = vand_s32(vshr_n_s32(bits, 23), vdup_n_s32(0xff));
  return {vsub_s32(veor_s32(mantissa, sign), sign),
          vmovl_s32(vmax_s32(vsub_s32(exponent, vdup_n_s32(150)), vdup_n_s32(-62)))};
}

// The rounding shift takes ties up. One less takes them down, and moves nothing else.
inline int64x2_t scale_to_even(int32x2_t values, FixedGains gains) {
  const int64x2_t product = vmull_s32(values, gains.multipliers);
  const int64x2_t is_even = vbicq_s64(vdupq_n_s64(1), vshlq_s64(product, gains.shifts));
  return vrshlq_s64(vsubq_s64(product, is_even), gains.shifts);
}

class OutputConverter {
 public:
  explicit OutputConverter(NpuOutput output)
      : gain_(to_fixed(vdup_n_f32(static_cast<float>(output.gain)))),
        zero_(vdupq_n_s16(static_cast<int16_t>(output.zero))) {}

  int32x4_t scale(int32x4_t a) const {
    return round_away(vmull_s32(vget_low_s32(a), gain_.multipliers),
                      vmull_s32(vget_high_s32(a), gain_.multipliers));
  }
  // The sum may take more than 32 bits.
  int32x4_t scale_sum(int32x4_t a, int32x4_t b) const {
    const int32x2_t by = gain_.multipliers;
    return round_away(vmlal_s32(vmull_s32(vget_low_s32(a), by), vget_low_s32(b), by),
                      vmlal_s32(vmull_s32(vget_high_s32(a), by), vget_high_s32(b), by));
  }
  int8x8_t to_bytes(int32x4_t low, int32x4_t high) const {
    return vqmovn_s16(vqaddq_s16(narrow(low, high), zero_));
  }

 private:
  int32x4_t round_away(int64x2_t low, int64x2_t high) const {
    return narrow(vrshlq_s64(vsraq_n_s64(low, low, 63), gain_.shifts),
                  vrshlq_s64(vsraq_n_s64(high, high, 63), gain_.shifts));
  }

  FixedGains gain_;
  int16x8_t zero_;
};

inline int16x8_t centred(const int8_t* bytes, int32_t zero) {
  return vsubl_s8(vld1_s8(bytes), vdup_n_s8(static_cast<int8_t>(zero)));
}

// Finishes `pixels` pixels of the tile's only block. `sums` is overwritten.
inline void requantize_like_npu(const Tile& tile, int32_t* sums, int first, int pixels) {
  const Epilogue epilogue = *tile.epilogue;
  const int start = first * kBlock;
  const int count = pixels * kBlock;
  auto* out = reinterpret_cast<int8_t*>(tile.output) + start;
  const int32x4_t low = vdupq_n_s32(epilogue.low);
  const int32x4_t high = vdupq_n_s32(epilogue.high);
  const int32x4_t origin = epilogue.table != nullptr ? low : vdupq_n_s32(0);
  for (int channel = 0; channel < kBlock; channel += 4) {
    const FixedGains left = to_fixed(vld1_f32(tile.scales + channel));
    const FixedGains right = to_fixed(vld1_f32(tile.scales + channel + 2));
    for (int at = channel; at < count; at += kBlock) {
      const int32x4_t sum = vld1q_s32(sums + at);
      const int32x4_t scaled =
          narrow(scale_to_even(vget_low_s32(sum), left), scale_to_even(vget_high_s32(sum), right));
      vst1q_s32(sums + at, vsubq_s32(vminq_s32(vmaxq_s32(scaled, low), high), origin));
    }
  }
  if (epilogue.table != nullptr) {
    for (int at = 0; at < count; at += kBlock) look_up_block(epilogue.table, sums + at, out + at);
    return;
  }
  const OutputConverter output(epilogue.npu_output);
  const auto gain = static_cast<int16_t>(epilogue.residual_gain);
  for (int at = 0; at < count; at += 8) {
    int32x4_t a = vld1q_s32(sums + at);
    int32x4_t b = vld1q_s32(sums + at + 4);
    if (epilogue.residual == Residual::kNone) {
      a = output.scale(a);
      b = output.scale(b);
    } else {
      const int16x8_t residual =
          centred(reinterpret_cast<const int8_t*>(tile.residual) + start + at, epilogue.zero);
      a = output.scale_sum(a, vmull_n_s16(vget_low_s16(residual), gain));
      b = output.scale_sum(b, vmull_n_s16(vget_high_s16(residual), gain));
    }
    vst1_s8(out + at, output.to_bytes(a, b));
  }
}

inline void add_like_npu(const NpuPair& shared, const int8_t* a, const int8_t* b, int8_t* out,
                         ptrdiff_t count) {
  const NpuPair sum = shared;
  const OutputConverter output(sum.output);
  const auto scaled = [&](int16x4_t x, int16x4_t y) {
    return output.scale(vmlal_n_s16(vmull_n_s16(x, static_cast<int16_t>(sum.gain_a)), y,
                                    static_cast<int16_t>(sum.gain_b)));
  };
  ptrdiff_t i = 0;
  for (; i + 8 <= count; i += 8) {
    const int16x8_t x = centred(a + i, sum.zero_a);
    const int16x8_t y = centred(b + i, sum.zero_b);
    vst1_s8(out + i, output.to_bytes(scaled(vget_low_s16(x), vget_low_s16(y)),
                                     scaled(vget_high_s16(x), vget_high_s16(y))));
  }
  kScalar.npu_add(sum, a + i, b + i, out + i, count - i);
}

}  // namespace
}  // namespace knap::kernels
