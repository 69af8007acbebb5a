// INT8 convolution tiles: a few pixels of one block, summed in registers.
#pragma once

#include "runtime/kernels/arm/npu_twin.h"
#include "runtime/kernels/arm/requant.h"

namespace knap::kernels {
namespace {

// A step holds a block's weights. It reads a pixel's values, and adds the products to its sums.
// This one takes a channel in 16 bits, where even -128 * -128 is exact.
struct WideningStep {
  static constexpr int kPixels = kIs64Bit ? 6 : 3;
  int16x8_t weights[2];

#if defined(__aarch64__)
  // As a half, the value is loaded straight into a vector register's first lane.
  static float16_t read(const std::byte* values) { return load<float16_t>(values); }
  void add(int32x4_t (&sums)[4], float16_t value) const {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      asm("smlal %0.4s, %1.4h, %2.h[0]" : "+w"(sums[2 * half]) : "w"(weights[half]), "x"(value));
      asm("smlal2 %0.4s, %1.8h, %2.h[0]"
          : "+w"(sums[2 * half + 1])
          : "w"(weights[half]), "x"(value));
    }
  }
#else
  static int16x4_t read(const std::byte* values) {
    return vld1_dup_s16(reinterpret_cast<const int16_t*>(values));
  }
  void add(int32x4_t (&sums)[4], int16x4_t value) const {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      sums[2 * half] = vmlal_s16(sums[2 * half], vget_low_s16(weights[half]), value);
      sums[2 * half + 1] = vmlal_s16(sums[2 * half + 1], vget_high_s16(weights[half]), value);
    }
  }
#endif
};

struct DepthwiseStep {
  static constexpr int kPixels = kIs64Bit ? 6 : 2;
  int16x8_t weights[2];

  struct Pixel {
    int16x8_t low, high;
  };
  static Pixel read(const std::byte* values) {
    const auto* channels = reinterpret_cast<const int16x8_t*>(values);
    return {channels[0], channels[1]};
  }
  void add(int32x4_t (&sums)[4], Pixel pixel) const {
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const int16x8_t x = half == 0 ? pixel.low : pixel.high;
      sums[2 * half] = vmlal_s16(sums[2 * half], vget_low_s16(weights[half]), vget_low_s16(x));
      sums[2 * half + 1] =
          vmlal_s16(sums[2 * half + 1], vget_high_s16(weights[half]), vget_high_s16(x));
    }
  }
};

// Apart from the epilogue, so that it has every register.
template <class Step>
[[gnu::noinline]] void sum_pixels(const Tile& tile, int first, int32_t* out) {
  const std::byte* windows[Step::kPixels];
  int32x4_t sums[Step::kPixels][4];
#pragma GCC unroll 8
  for (int p = 0; p < Step::kPixels; ++p) {
    windows[p] = tile.input + tile.pixels[first + p];
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) sums[p][v] = static_cast<const int32x4_t*>(tile.bias)[v];
  }
  using Vector = __typeof__(Step{}.weights[0]);
  constexpr int kVectors = sizeof(Step) / sizeof(Vector);
  const auto* weights = static_cast<const Vector*>(tile.weights);
  const int32_t* offsets = tile.steps;
  const int32_t* const end = offsets + tile.step_count;
  do {
    const ptrdiff_t offset = *offsets++;
    auto values = Step::read(windows[0] + offset);
    Step step;
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) step.weights[v] = *weights++;
#pragma GCC unroll 8
    for (int p = 1; p < Step::kPixels; ++p) {
      // Read a pixel ahead, or an in-order core waits for each load.
      const auto next = Step::read(windows[p] + offset);
      step.add(sums[p - 1], values);
      values = next;
    }
    step.add(sums[Step::kPixels - 1], values);
  } while (offsets != end);
#pragma GCC unroll 8
  for (int p = 0; p < Step::kPixels; ++p) {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) vst1q_s32(out + p * kBlock + 4 * v, sums[p][v]);
  }
}

template <class Step>
void tile_i8(const Tile& tile) {
  constexpr int kBatch = 24;  // pixels that share one pass of the epilogue
  static_assert(kBatch % Step::kPixels == 0);
  for (int first = 0; first < tile.pixel_count; first += kBatch) {
    const int pixels = tile.pixel_count - first < kBatch ? tile.pixel_count - first : kBatch;
    alignas(16) int32_t sums[kBatch * kBlock];
    for (int done = 0; done < pixels; done += Step::kPixels)
      sum_pixels<Step>(tile, first + done, sums + done * kBlock);
    tile.epilogue->like_npu ? requantize_like_npu(tile, sums, first, pixels)
                            : requantize<kBatch>(tile, sums, first, pixels);
  }
}

}  // namespace
}  // namespace knap::kernels
