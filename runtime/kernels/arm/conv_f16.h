// A dense tile that multiplies in FP16, at twice FP32's rate, for tensors that are FP32 in memory.
#pragma once

#include "runtime/kernels/arm/elementwise.h"
#include "runtime/kernels/portable/conv_f32.h"

namespace knap::kernels {
namespace {

inline constexpr int kHalfPixels = 6;
// Sums move to FP32 after this many steps, so that a long filter is as accurate as a short one.
inline constexpr int kHalfSteps = 64;

inline void stage_f16(const void* input, void* staged, ptrdiff_t elements) {
  floats_to_halves(static_cast<const float*>(input), kHalfBlock, static_cast<uint16_t*>(staged),
                   elements / kHalfBlock);
}

template <int Blocks>
[[gnu::noinline]] void add_half_products(const Tile& tile, const std::byte* const* windows,
                                         int first_step, float (*totals)[kHalfPixels * kBlock]) {
  constexpr int kVectors = 2 * Blocks;
  const int end =
      tile.step_count - first_step < kHalfSteps ? tile.step_count : first_step + kHalfSteps;
  const auto* weights = static_cast<const float16x8_t*>(tile.weights) + first_step * kVectors;
  float16x8_t sums[kHalfPixels][kVectors];
#pragma GCC unroll 24
  for (int i = 0; i < kHalfPixels * kVectors; ++i) sums[i / kVectors][i % kVectors] = float16x8_t{};
  for (int step = first_step; step < end; ++step, weights += kVectors) {
    const ptrdiff_t offset = tile.steps[step];
#pragma GCC unroll 8
    for (int p = 0; p < kHalfPixels; ++p) {
      const auto x = load<float16_t>(windows[p] + offset);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        asm("fmla %0.8h, %1.8h, %2.h[0]" : "+w"(sums[p][v]) : "w"(weights[v]), "x"(x));
    }
  }
  const float32x4_t gain = vdupq_n_f32(tile.epilogue->gain);
#pragma GCC unroll 24
  for (int i = 0; i < kHalfPixels * kVectors; ++i) {
    const float16x8_t sum = sums[i / kVectors][i % kVectors];
    float* total = &totals[i % kVectors / 2][i / kVectors * kBlock + i % 2 * kHalfBlock];
    vst1q_f32(total, vfmaq_f32(vld1q_f32(total), vcvt_f32_f16(vget_low_f16(sum)), gain));
    vst1q_f32(total + 4, vfmaq_f32(vld1q_f32(total + 4), vcvt_high_f32_f16(sum), gain));
  }
}

inline void tile_f16(const Tile& tile) {
  for (int first = 0; first < tile.pixel_count; first += kHalfPixels) {
    const std::byte* windows[kHalfPixels];
    alignas(64) float totals[2][kHalfPixels * kBlock];
    for (int p = 0; p < kHalfPixels; ++p) {
      windows[p] = tile.input + tile.pixels[first + p];
      for (ptrdiff_t block = 0; block < tile.blocks; ++block) {
        stage_f32(static_cast<const float*>(tile.bias) + block * kBlock,
                  &totals[block][ptrdiff_t{p} * kBlock], kBlock);
      }
    }
    for (int step = 0; step < tile.step_count; step += kHalfSteps) {
      tile.blocks == 2 ? add_half_products<2>(tile, windows, step, totals)
                       : add_half_products<1>(tile, windows, step, totals);
    }
    const int left = tile.pixel_count - first;
    for (int block = 0; block < tile.blocks; ++block)
      store_f32(tile, totals[block], block, first, left < kHalfPixels ? left : kHalfPixels);
  }
}

}  // namespace
}  // namespace knap::kernels
