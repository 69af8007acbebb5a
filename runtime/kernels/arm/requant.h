// The cpu target's INT8 epilogue. It gives the bytes of store_i8, so no multiply is fused.
#pragma once

#include "runtime/kernels/arm/integers.h"

namespace knap::kernels {
namespace {

inline float32x4x2_t scaled_residual(const Epilogue& epilogue, const int8_t* residual) {
  float32x4x2_t values = to_floats(vmovl_s8(vld1_s8(residual)));
  for (float32x4_t& value : values.val) {
    value = vaddq_f32(vmulq_n_f32(value, epilogue.residual_gain),
                      vdupq_n_f32(epilogue.residual_offset));
  }
  return values;
}

inline void add_residual_after(const Epilogue& epilogue, const int8_t* residual, int8_t* out,
                               int count) {
  for (int i = 0; i < count; i += 8) {
    const float32x4x2_t own = to_floats(vmovl_s8(vld1_s8(out + i)));
    const float32x4x2_t other = scaled_residual(epilogue, residual + i);
    const auto sum = [&](int v) {
      return vaddq_f32(vmulq_n_f32(own.val[v], epilogue.gain), other.val[v]);
    };
    vst1_s8(out + i, vqmovn_s16(round_to_shorts(sum(0), sum(1))));
  }
}

// Finishes up to `MaxPixels` pixels of the tile's only block.
template <int MaxPixels>
void requantize(const Tile& tile, const int32_t* sums, int first, int pixels) {
  const Epilogue epilogue = *tile.epilogue;
  const int start = first * kBlock;
  const int count = pixels * kBlock;
  auto* out = reinterpret_cast<int8_t*>(tile.output) + start;
  const auto* residual = epilogue.residual == Residual::kNone
                             ? nullptr
                             : reinterpret_cast<const int8_t*>(tile.residual) + start;
  float32x4_t scales[4];
  for (int v = 0; v < 4; ++v) scales[v] = vld1q_f32(tile.scales + 4 * v);
  const int16x8_t zero = vdupq_n_s16(static_cast<int16_t>(epilogue.zero));
  const int16x8_t low = vdupq_n_s16(static_cast<int16_t>(epilogue.low));
  const int16x8_t high = vdupq_n_s16(static_cast<int16_t>(epilogue.high));
  const auto each_half_block = [&](auto keep) {
    for (int pixel = 0; pixel < count; pixel += kBlock) {
#pragma GCC unroll 2
      for (int half = 0; half < 2; ++half) {
        const int at = pixel + 8 * half;
        float32x4_t a = vmulq_f32(vcvtq_f32_s32(vld1q_s32(sums + at)), scales[2 * half]);
        float32x4_t b = vmulq_f32(vcvtq_f32_s32(vld1q_s32(sums + at + 4)), scales[2 * half + 1]);
        if (epilogue.residual == Residual::kBefore) {
          const float32x4x2_t other = scaled_residual(epilogue, residual + at);
          a = vaddq_f32(a, other.val[0]);
          b = vaddq_f32(b, other.val[1]);
        }
        keep(at, vminq_s16(vmaxq_s16(vqaddq_s16(round_to_shorts(a, b), zero), low), high));
      }
    }
  };
  if (epilogue.table == nullptr) {
    each_half_block([&](int at, int16x8_t values) { vst1_s8(out + at, vmovn_s16(values)); });
  } else {
    alignas(16) int16_t indices[MaxPixels * kBlock];
    each_half_block([&](int at, int16x8_t values) { vst1q_s16(indices + at, values); });
    for (int at = 0; at < count; at += kBlock)
      look_up_block(epilogue.table, indices + at, out + at);
  }
  if (epilogue.residual == Residual::kAfter) add_residual_after(epilogue, residual, out, count);
}

}  // namespace
}  // namespace knap::kernels
