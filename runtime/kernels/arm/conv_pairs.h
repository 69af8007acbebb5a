// INT8 without SDOT. Two products of bytes are added in 16 bits, and then into the sums: three
// instructions for 16 multiplies, where widening first takes four. A step is a whole block of input
// channels, so the lanes of a sum are added up at the end.
#pragma once

#include "runtime/kernels/arm/conv_i8.h"

namespace knap::kernels {
namespace {

inline constexpr int kPairedPixels = kIs64Bit ? 4 : 2, kPairedChannels = 4;
using PairedSums = int32x4_t[kPairedPixels][kPairedChannels];

#if defined(__aarch64__)
// Eight products are in flight, which covers the Cortex-A53's latency. Each register is loaded
// again as soon as it is done with.
[[gnu::always_inline]] inline void add_pairs(const Tile& tile, const std::byte* const* windows,
                                             const std::byte* base, PairedSums& sums) {
  int8x16_t values[4], weights[4];
  const int32_t* step = tile.steps;
  const int32_t* const end = step + tile.step_count;
  unrolled<4>([&](auto i) __attribute__((always_inline)) {
    values[i] = load_lanes<16>(windows[i], *step);
    weights[i] = load_lanes<16>(base, i * kBlock);
  });
  const auto add_step = [&](auto number) __attribute__((always_inline)) {
    constexpr int kNext = number + 1;
    const ptrdiff_t offset = step[kNext];
    unrolled<2>([&](auto half) __attribute__((always_inline)) {
      int16x8_t products[8];
      unrolled<8>([&](auto i) __attribute__((always_inline)) {
        int16x8_t& product = products[i];
        const int8x16_t x = values[i % 4], w = weights[2 * half + i / 4];
        asm volatile("smull %0.8h, %1.8b, %2.8b" : "=w"(product) : "w"(x), "w"(w));
      });
      unrolled<8>([&](auto i) __attribute__((always_inline)) {
        int16x8_t& product = products[i];
        const int8x16_t x = values[i % 4], w = weights[2 * half + i / 4];
        asm volatile("smlal2 %0.8h, %1.16b, %2.16b" : "+w"(product) : "w"(x), "w"(w));
        if constexpr (half == 1 && i >= 4) values[i % 4] = load_lanes<16>(windows[i % 4], offset);
      });
      unrolled<8>([&](auto i) __attribute__((always_inline)) {
        int32x4_t& sum = sums[i % 4][2 * half + i / 4];
        const int16x8_t product = products[i];
        asm volatile("sadalp %0.4s, %1.8h" : "+w"(sum) : "w"(product));
        if constexpr (i < 2) {
          int8x16_t& next = weights[2 * half + i];
          const std::byte* from = base;
          asm volatile("ldr %q0, [%1, %c2]"
                       : "=w"(next)
                       : "r"(from), "n"((kNext * kBlock + 2 * half + i) * kBlock));
        }
      });
    });
  };
  if (tile.step_count % 2 == 1) {
    unrolled<1>(add_step);
    ++step;
    base += kBlock * kBlock;
  }
  for (; step != end; step += 2, base += 2 * kBlock * kBlock) unrolled<2>(add_step);
}

inline int32x4_t add_neighbours(int32x4_t a, int32x4_t b) { return vpaddq_s32(a, b); }
#else
inline void add_pairs(const Tile& tile, const std::byte* const* windows, const std::byte* base,
                      PairedSums& sums) {
  for (int step = 0; step < tile.step_count; ++step, base += kBlock * kBlock) {
    const int8x16_t values[] = {load<int8x16_t>(windows[0] + tile.steps[step]),
                                load<int8x16_t>(windows[1] + tile.steps[step])};
#pragma GCC unroll 4
    for (int c = 0; c < kPairedChannels; ++c) {
      const int8x16_t w = vld1q_s8(reinterpret_cast<const int8_t*>(base) + c * kBlock);
      int16x8_t products[kPairedPixels];
#pragma GCC unroll 2
      for (int p = 0; p < kPairedPixels; ++p)
        products[p] = vmull_s8(vget_low_s8(values[p]), vget_low_s8(w));
#pragma GCC unroll 2
      for (int p = 0; p < kPairedPixels; ++p)
        products[p] = vmlal_s8(products[p], vget_high_s8(values[p]), vget_high_s8(w));
#pragma GCC unroll 2
      for (int p = 0; p < kPairedPixels; ++p) sums[p][c] = vpadalq_s16(sums[p][c], products[p]);
    }
  }
}

inline int32x4_t add_neighbours(int32x4_t a, int32x4_t b) {
  return vcombine_s32(vpadd_s32(vget_low_s32(a), vget_high_s32(a)),
                      vpadd_s32(vget_low_s32(b), vget_high_s32(b)));
}
#endif

inline void spill_pairs(const Tile& shared, int first, int count, void* spilled) {
  const Tile tile = shared;
  auto* out = static_cast<int32_t*>(spilled);
  for (const int end = first + count; first < end;
       first += kPairedPixels, out += kPairedPixels * kBlock) {
    const std::byte* windows[kPairedPixels];
#pragma GCC unroll 4
    for (int p = 0; p < kPairedPixels; ++p) windows[p] = tile.input + tile.pixels[first + p];
#pragma GCC unroll 1
    for (int channel = 0; channel < kBlock; channel += kPairedChannels) {
      PairedSums sums;
#pragma GCC unroll 16
      for (int i = 0; i < kPairedPixels * kPairedChannels; ++i)
        sums[i / kPairedChannels][i % kPairedChannels] = vdupq_n_s32(0);
      add_pairs(tile, windows, static_cast<const std::byte*>(tile.weights) + channel * kBlock,
                sums);
      const int32x4_t bias = vld1q_s32(static_cast<const int32_t*>(tile.bias) + channel);
#pragma GCC unroll 4
      for (auto& sum : sums) {
        sum[0] = add_neighbours(sum[0], sum[1]);
        sum[2] = add_neighbours(sum[2], sum[3]);
      }
#pragma GCC unroll 4
      for (auto& sum : sums) sum[0] = add_neighbours(sum[0], sum[2]);
#pragma GCC unroll 4
      for (int p = 0; p < kPairedPixels; ++p)
        vst1q_s32(out + p * kBlock + channel, vaddq_s32(sums[p][0], bias));
    }
  }
}

}  // namespace
}  // namespace knap::kernels
