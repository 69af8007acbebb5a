// The cpu target's INT8 epilogue. It gives the bytes of store_i8, so no multiply is fused.
#pragma once

#include "runtime/kernels/arm/integers.h"

namespace knap::kernels {
namespace {

// Adds the bytes at `residual` to scaled sums.
inline auto residual_from(const Epilogue& epilogue, const int8_t* residual) {
  return [&epilogue, residual ]<int Count>(float32x4_t(&y)[Count]) __attribute__((always_inline)) {
    float32x4_t r[Count];
    to_floats(residual, r);
#pragma GCC unroll 8
    for (float32x4_t& value : r) value = in_order(vmulq_n_f32(value, epilogue.residual_gain));
#pragma GCC unroll 8
    for (float32x4_t& value : r)
      value = in_order(vaddq_f32(value, vdupq_n_f32(epilogue.residual_offset)));
#pragma GCC unroll 8
    for (int i = 0; i < Count; ++i) y[i] = in_order(vaddq_f32(y[i], r[i]));
  };
}

inline void add_residual_after(const Epilogue& shared, const int8_t* residual, int8_t* out,
                               int count) {
  const Epilogue epilogue = shared;
  for (int i = 0; i < count; i += kBlock) {
    float32x4_t y[4];
    to_floats(out + i, y);
#pragma GCC unroll 4
    for (float32x4_t& value : y) value = in_order(vmulq_n_f32(value, epilogue.gain));
    residual_from(epilogue, residual + i)(y);
    const int32x4_t whole[] = {in_order(round_even(y[0])), in_order(round_even(y[1])),
                               in_order(round_even(y[2])), in_order(round_even(y[3]))};
    int16x8_t shorts[2];
    narrow_all(whole, shorts);
    vst1q_s8(out + i, vcombine_s8(vqmovn_s16(shorts[0]), vqmovn_s16(shorts[1])));
  }
}

inline constexpr auto kNoResidual = [](auto& /*values*/) {};

// From pixels' sums to their bytes, or to their indices if there is a table.
class Requant {
 public:
  explicit Requant(const Tile& tile) {
    const Epilogue& epilogue = *tile.epilogue;
    for (int v = 0; v < 4; ++v) scales_[v] = vld1q_f32(tile.scales + 4 * v);
    origin_ = vdupq_n_s32(kRoundingMagicBits - epilogue.zero);
    const auto limit = [&](int32_t value) {
      return epilogue.table == nullptr
                 ? vdupq_n_s8(static_cast<int8_t>(value))
                 : vreinterpretq_s8_s16(vdupq_n_s16(static_cast<int16_t>(value)));
    };
    low_ = limit(epilogue.low);
    high_ = limit(epilogue.high);
  }

  // Stage by stage over all the pixels, as an in-order core would wait for each result.
  template <int Pixels>
  [[gnu::always_inline]] void finish(const int32x4_t (*sums)[4], auto add_residual,
                                     auto* out) const {
    float32x4_t y[4 * Pixels];
    int32x4_t whole[4 * Pixels];
    int16x8_t shorts[2 * Pixels];
#pragma GCC unroll 8
    for (int i = 0; i < 4 * Pixels; ++i) whole[i] = in_order(sums[i / 4][i % 4]);
#pragma GCC unroll 8
    for (int i = 0; i < 4 * Pixels; ++i) y[i] = in_order(vcvtq_f32_s32(whole[i]));
#pragma GCC unroll 8
    for (int i = 0; i < 4 * Pixels; ++i) y[i] = in_order(vmulq_f32(y[i], scales_[i % 4]));
    add_residual(y);
#pragma GCC unroll 8
    for (float32x4_t& value : y) value = in_order(vaddq_f32(value, magic_));
      // Far from the magic number a float's bits count in other units, but still saturate rightly.
#pragma GCC unroll 8
    for (int i = 0; i < 4 * Pixels; ++i)
      whole[i] = in_order(vqsubq_s32(vreinterpretq_s32_f32(y[i]), origin_));
    narrow_all(whole, shorts);
    hold_and_store(shorts, out);
  }

 private:
  template <int Count>
  [[gnu::always_inline]] void hold_and_store(int16x8_t (&shorts)[Count], int8_t* out) const {
    int8x16_t bytes[Count / 2];
    narrow_all(shorts, bytes);
#pragma GCC unroll 2
    for (int8x16_t& value : bytes) value = in_order(vmaxq_s8(value, low_));
#pragma GCC unroll 2
    for (int p = 0; p < Count / 2; ++p) vst1q_s8(out + p * kBlock, vminq_s8(bytes[p], high_));
  }

  template <int Count>
  [[gnu::always_inline]] void hold_and_store(int16x8_t (&shorts)[Count], int16_t* indices) const {
#pragma GCC unroll 4
    for (int16x8_t& value : shorts) value = in_order(vmaxq_s16(value, vreinterpretq_s16_s8(low_)));
#pragma GCC unroll 4
    for (int16x8_t& value : shorts) value = in_order(vminq_s16(value, vreinterpretq_s16_s8(high_)));
#pragma GCC unroll 4
    for (int i = 0; i < Count; ++i) vst1q_s16(indices + 8 * i, shorts[i]);
  }

  float32x4_t scales_[4], magic_ = vdupq_n_f32(kRoundingMagic);
  int32x4_t origin_;
  int8x16_t low_, high_;
};

// What follows Requant for `pixels` pixels.
inline void look_up_and_add(const Tile& tile, const int16_t* indices, int first, int pixels) {
  const Epilogue& epilogue = *tile.epilogue;
  auto* out = reinterpret_cast<int8_t*>(tile.output) + first * kBlock;
  if (epilogue.table != nullptr) look_up_shorts(epilogue.table, indices, out, pixels * kBlock);
  if (epilogue.residual == Residual::kAfter) {
    add_residual_after(epilogue, reinterpret_cast<const int8_t*>(tile.residual) + first * kBlock,
                       out, pixels * kBlock);
  }
}

inline constexpr int kBatchPixels = 96;  // that share one pass of the epilogue

// Finishes up to kBatchPixels pixels of the tile's only block.
[[gnu::noinline]] inline void requantize(const Tile& tile, const int32_t* sums, int first,
                                         int pixels) {
  constexpr int kTogether = kIs64Bit ? 2 : 1;
  const Epilogue epilogue = *tile.epilogue;
  const Requant requant(tile);
  const auto* vectors = reinterpret_cast<const int32x4_t(*)[4]>(sums);
  const auto each = [&](auto* out, auto residual_at) {
    int p = 0;
    for (; p + kTogether <= pixels; p += kTogether)
      requant.finish<kTogether>(vectors + p, residual_at(first + p), out + p * kBlock);
    if (p < pixels) requant.finish<1>(vectors + p, residual_at(first + p), out + p * kBlock);
  };
  const auto into = [&](auto* out) {
    if (epilogue.residual != Residual::kBefore) return each(out, [](int) { return kNoResidual; });
    const auto* residual = reinterpret_cast<const int8_t*>(tile.residual);
    each(out, [&](int p) { return residual_from(epilogue, residual + p * kBlock); });
  };
  alignas(16) int16_t indices[kBatchPixels * kBlock];
  epilogue.table != nullptr ? into(+indices)
                            : into(reinterpret_cast<int8_t*>(tile.output) + first * kBlock);
  look_up_and_add(tile, indices, first, pixels);
}

}  // namespace
}  // namespace knap::kernels
