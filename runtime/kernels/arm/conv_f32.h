// The dense FP32 tile of aarch64.
#pragma once

#include "runtime/kernels/arm/lane_sums.h"
#include "runtime/kernels/portable/conv_f32.h"

namespace knap::kernels {
namespace {

struct MultiplyAdd {
  using Sum = float32x4_t;
  static constexpr int kValueBytes = 4, kWeights = 4, kSums = 4;
  template <int Which, int Lane>
  [[gnu::always_inline]] static void add(Sum& sum, int8x16_t weights, int8x16_t values) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%c3]" : "+w"(sum) : "w"(weights), "w"(values), "n"(Lane));
  }
};

inline void tile_floats(const Tile& tile) {
  constexpr int kBatch = 4 * kLanePixels;
  const Epilogue& epilogue = *tile.epilogue;
  int first = 0;
  if (epilogue.residual == Residual::kNone && epilogue.activation.curve == Curve::kIdentity) {
    first = tile.pixel_count / kLanePixels * kLanePixels;
    spill_sums<MultiplyAdd>(tile, 0, first, tile.output);
  }
  for (; first < tile.pixel_count; first += kBatch) {
    const int pixels = tile.pixel_count - first < kBatch ? tile.pixel_count - first : kBatch;
    alignas(64) float sums[kBatch * kBlock];
    spill_sums<MultiplyAdd>(tile, first, pixels, sums);
    store_f32(tile, sums, 0, first, pixels);
  }
}

}  // namespace
}  // namespace knap::kernels
