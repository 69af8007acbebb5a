// A dense tile that multiplies in FP16, at twice FP32's rate, for tensors that are FP32 in memory.
#pragma once

#include "runtime/kernels/arm/lane_sums.h"
#include "runtime/kernels/portable/conv_f32.h"

namespace knap::kernels {
namespace {

// Sums move to FP32 after this many steps, so that a long filter is as accurate as a short one.
inline constexpr int kHalfSteps = 128;

inline void stage_f16(const void* input, void* staged, ptrdiff_t elements) {
  const auto* in = static_cast<const float32x4_t*>(input);
  auto* out = static_cast<float16x8_t*>(staged);
  for (; elements > 0; elements -= kBlock, in += 4, out += 2) {
    const float32x4_t y[] = {load<float32x4_t>(in), load<float32x4_t>(in + 1),
                             load<float32x4_t>(in + 2), load<float32x4_t>(in + 3)};
    out[0] = vcvt_high_f16_f32(vcvt_f16_f32(y[0]), y[1]);
    out[1] = vcvt_high_f16_f32(vcvt_f16_f32(y[2]), y[3]);
  }
}

template <int Blocks>
struct HalfMultiplyAdd {
  using Sum = float16x8_t;
  static constexpr int kValueBytes = 2, kWeights = 2 * Blocks, kSums = kWeights;
  template <int Which, int Lane>
  [[gnu::always_inline]] static void add(Sum& sum, int8x16_t weights, int8x16_t values) {
    asm volatile("fmla %0.8h, %1.8h, %2.h[%c3]" : "+w"(sum) : "w"(weights), "x"(values), "n"(Lane));
  }
};

using HalfTotals = float[2][kLanePixels * kBlock];

// The first sums are added to the bias, and later ones to the totals. With `Stores` they are the
// last, and go to the output.
template <int Blocks, int Run, bool Stores>
[[gnu::noinline]] void add_half_products(const Tile& tile, int first, int first_step,
                                         HalfTotals& totals) {
  constexpr int kVectors = 2 * Blocks;
  const int end =
      tile.step_count - first_step < kHalfSteps ? tile.step_count : first_step + kHalfSteps;
  float16x8_t sums[kLanePixels][kVectors];
  unrolled<kLanePixels * kVectors>(
      [&](auto i) { sums[i / kVectors][i % kVectors] = float16x8_t{}; });
  add_steps<HalfMultiplyAdd<Blocks>, Run>(tile, first, first_step, end, sums);
  const float gain = tile.epilogue->gain;
  const Activation activation = tile.epilogue->activation;
  const bool is_first = first_step == 0, clips = activation.curve == Curve::kClip;
  const Floats low = splat(clips ? activation.alpha : -__builtin_inff()),
               high = splat(clips ? activation.beta : __builtin_inff());
  const float* start = is_first ? static_cast<const float*>(tile.bias) : totals[0];
  const ptrdiff_t pixel_step = is_first ? 0 : kBlock,
                  block_step = is_first ? kBlock : kLanePixels * kBlock;
  float* out = Stores ? reinterpret_cast<float*>(tile.output) + first * kBlock : totals[0];
  const ptrdiff_t out_step = Stores ? tile.block_stride / 4 : kLanePixels * kBlock;
  unrolled<kLanePixels * Blocks>([&](auto i) __attribute__((always_inline)) {
    constexpr int kPixel = i / Blocks, kWhich = i % Blocks;
    const float* from = start + kPixel * pixel_step + kWhich * block_step;
    const float16x8_t left = sums[kPixel][2 * kWhich], right = sums[kPixel][2 * kWhich + 1];
    float32x4_t y[] = {vcvt_f32_f16(vget_low_f16(left)), vcvt_high_f32_f16(left),
                       vcvt_f32_f16(vget_low_f16(right)), vcvt_high_f32_f16(right)};
    unrolled<4>([&](auto v) { y[v] = vfmaq_n_f32(vld1q_f32(from + 4 * v), y[v], gain); });
    if constexpr (Stores)
      unrolled<4>([&](auto v) { y[v] = vminq_f32(vmaxq_f32(y[v], low), high); });
    unrolled<4>(
        [&](auto v) { vst1q_f32(out + kWhich * out_step + kPixel * kBlock + 4 * v, y[v]); });
  });
}

template <bool Stores>
auto half_products_for(const Tile& tile) {
  if (tile.blocks == 1) return add_half_products<1, 1, Stores>;
  return tile.in_fours ? add_half_products<2, 4, Stores> : add_half_products<2, 1, Stores>;
}

inline void tile_f16(const Tile& tile) {
  const auto add = half_products_for<false>(tile), add_and_store = half_products_for<true>(tile);
  const bool is_plain = only_clips(*tile.epilogue) && tile.epilogue->residual == Residual::kNone;
  for (int first = 0; first < tile.pixel_count; first += kLanePixels) {
    const int left = tile.pixel_count - first;
    const bool stores = is_plain && left >= kLanePixels;
    alignas(64) HalfTotals totals;
    for (int step = 0; step < tile.step_count; step += kHalfSteps)
      (stores && step + kHalfSteps >= tile.step_count ? add_and_store : add)(tile, first, step,
                                                                             totals);
    for (int block = 0; !stores && block < tile.blocks; ++block)
      store_f32(tile, totals[block], block, first, left < kLanePixels ? left : kLanePixels);
  }
}

}  // namespace
}  // namespace knap::kernels
