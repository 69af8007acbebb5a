// A dense tile that multiplies in FP16, at twice FP32's rate, for tensors that are FP32 in memory.
#pragma once

#include "runtime/kernels/arm/elementwise.h"
#include "runtime/kernels/arm/lane_sums.h"
#include "runtime/kernels/portable/conv_f32.h"

namespace knap::kernels {
namespace {

// Sums move to FP32 after this many steps, so that a long filter is as accurate as a short one.
inline constexpr int kHalfSteps = 128;

inline void stage_f16(const void* input, void* staged, ptrdiff_t elements) {
  floats_to_halves(static_cast<const float*>(input), kHalfBlock, static_cast<uint16_t*>(staged),
                   elements / kHalfBlock);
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

// The first sums are added to the bias, and later ones to the totals.
template <int Blocks, int Run>
[[gnu::noinline]] void add_half_products(const Tile& tile, int first, int first_step,
                                         HalfTotals& totals) {
  constexpr int kVectors = 2 * Blocks;
  const int end =
      tile.step_count - first_step < kHalfSteps ? tile.step_count : first_step + kHalfSteps;
  float16x8_t sums[kLanePixels][kVectors];
  unrolled<kLanePixels * kVectors>(
      [&](auto i) { sums[i / kVectors][i % kVectors] = float16x8_t{}; });
  add_steps<HalfMultiplyAdd<Blocks>, Run>(tile, first, first_step, end, sums);
  const float32x4_t gain = vdupq_n_f32(tile.epilogue->gain);
  const bool is_first = first_step == 0;
  const float* start = is_first ? static_cast<const float*>(tile.bias) : totals[0];
  const ptrdiff_t pixel_step = is_first ? 0 : kBlock,
                  block_step = is_first ? kBlock : kLanePixels * kBlock;
  unrolled<kLanePixels * Blocks>([&](auto i) __attribute__((always_inline)) {
    constexpr int kPixel = i / Blocks, kWhich = i % Blocks;
    const float* from = start + kPixel * pixel_step + kWhich * block_step;
    const float16x8_t low = sums[kPixel][2 * kWhich], high = sums[kPixel][2 * kWhich + 1];
    float32x4_t y[] = {vcvt_f32_f16(vget_low_f16(low)), vcvt_high_f32_f16(low),
                       vcvt_f32_f16(vget_low_f16(high)), vcvt_high_f32_f16(high)};
    unrolled<4>([&](auto v) { y[v] = vfmaq_f32(vld1q_f32(from + 4 * v), y[v], gain); });
    unrolled<4>([&](auto v) { vst1q_f32(&totals[kWhich][kPixel * kBlock + 4 * v], y[v]); });
  });
}

inline void tile_f16(const Tile& tile) {
  const auto add = tile.blocks == 2
                       ? (tile.in_fours ? add_half_products<2, 4> : add_half_products<2, 1>)
                       : add_half_products<1, 1>;
  for (int first = 0; first < tile.pixel_count; first += kLanePixels) {
    alignas(64) HalfTotals totals;
    for (int step = 0; step < tile.step_count; step += kHalfSteps) add(tile, first, step, totals);
    const int left = tile.pixel_count - first;
    for (int block = 0; block < tile.blocks; ++block)
      store_f32(tile, totals[block], block, first, left < kLanePixels ? left : kLanePixels);
  }
}

}  // namespace
}  // namespace knap::kernels
