// INT8 convolution tiles that widen to 16 bits, where even -128 * -128 is exact.
#pragma once

#include "runtime/kernels/arm/npu_twin.h"
#include "runtime/kernels/arm/requant.h"

#if defined(__aarch64__)
#include "runtime/kernels/arm/lane_sums.h"
#endif

namespace knap::kernels {
namespace {

inline void copy_blocks(const void* input, void* staged, ptrdiff_t bytes) {
  const auto* in = static_cast<const int8x16_t*>(input);
  auto* out = static_cast<int8x16_t*>(staged);
  for (; bytes >= 4 * kBlock; bytes -= 4 * kBlock, in += 4, out += 4) {
    const int8x16_t a = load<int8x16_t>(in), b = load<int8x16_t>(in + 1),
                    c = load<int8x16_t>(in + 2), d = load<int8x16_t>(in + 3);
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d;
  }
  for (; bytes > 0; bytes -= kBlock) {
    *out++ = load<int8x16_t>(in++);
    asm("");  // or this becomes a call
  }
}

// A step holds a block's weights. It reads a pixel's values, and adds the products to its sums.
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
void spill_steps(const Tile& tile, int first, int count, void* sums) {
  for (int done = 0; done < count; done += Step::kPixels)
    sum_pixels<Step>(tile, first + done, static_cast<int32_t*>(sums) + done * kBlock);
}

#if defined(__aarch64__)
struct Widening {
  using Sum = int32x4_t;
  static constexpr int kPixels = kLanePixels, kValueBytes = 2, kWeights = 2, kSums = 4;
  template <int Which, int Lane>
  [[gnu::always_inline]] static void add(Sum& sum, int8x16_t weights, int8x16_t values) {
    if constexpr (Which % 2 == 0) {
      asm volatile("smlal %0.4s, %1.4h, %2.h[%c3]"
                   : "+w"(sum)
                   : "w"(weights), "x"(values), "n"(Lane));
    } else {
      asm volatile("smlal2 %0.4s, %1.8h, %2.h[%c3]"
                   : "+w"(sum)
                   : "w"(weights), "x"(values), "n"(Lane));
    }
  }
};
inline constexpr auto kSpillWidened = spill_sums<Widening>;
#else
struct WideningStep {
  static constexpr int kPixels = 3;
  int16x8_t weights[2];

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
};
inline constexpr auto kSpillWidened = spill_steps<WideningStep>;
#endif

inline void finish_i8(const Tile& tile, int32_t* sums, int first, int pixels) {
  tile.epilogue->like_npu ? requantize_like_npu(tile, sums, first, pixels)
                          : requantize(tile, sums, first, pixels);
}

// Finishes the pixels from `first` on, whose sums `Spill(tile, first, count, sums)` writes.
template <auto Spill>
void pixels_i8(const Tile& tile, int first) {
  for (; first < tile.pixel_count; first += kBatchPixels) {
    const int pixels =
        tile.pixel_count - first < kBatchPixels ? tile.pixel_count - first : kBatchPixels;
    alignas(16) int32_t sums[kBatchPixels * kBlock];
    Spill(tile, first, pixels, sums);
    finish_i8(tile, sums, first, pixels);
  }
}

template <auto Spill>
void tile_i8(const Tile& tile) {
  pixels_i8<Spill>(tile, 0);
}

}  // namespace
}  // namespace knap::kernels
