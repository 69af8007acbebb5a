// The dense FP32 tile of aarch64.
#pragma once

#include "runtime/kernels/arm/lane_sums.h"
#include "runtime/kernels/portable/conv_f32.h"

namespace knap::kernels {
namespace {

struct MultiplyAdd {
  using Sum = Floats;
  static constexpr int kPixels = kLanePixels, kValueBytes = 4, kWeights = 4, kSums = 4;
  template <int Which, int Lane>
  [[gnu::always_inline]] static void add(Sum& sum, int8x16_t weights, int8x16_t values) {
    asm volatile("fmla %0.4s, %1.4s, %2.s[%c3]" : "+w"(sum) : "w"(weights), "w"(values), "n"(Lane));
  }
};

// On the Cortex-A53, a load behind a multiply waits for it. So this loop takes its loads together,
// and has fewer pixels to make room for them.
struct GroupedMultiplyAdd : MultiplyAdd {
  static constexpr int kPixels = 4;

  template <int Run, int Pixels>
  [[gnu::always_inline]] static void add_all(const Tile& tile, int first,
                                             Sum (&sums)[Pixels][kSums]) {
    constexpr int kTogether = Run == 1 ? 1 : 2;  // steps
    const std::byte* windows[Pixels];
    unrolled<Pixels>([&](auto p) { windows[p] = tile.input + tile.pixels[first + p]; });
    const auto* next = static_cast<const int8x16_t*>(tile.weights);
    ptrdiff_t offset = tile.steps[0];
    for (const int32_t *step = tile.steps, *end = step + tile.step_count; step != end;
         next += Run * kWeights) {
      int8x16_t values[Pixels];
      unrolled<Pixels>([&](auto p) __attribute__((always_inline)) {
        values[p] = load_lanes<Run * kValueBytes>(windows[p], offset);
      });
      step += Run;
      offset = *step;
      asm volatile("" : "+r"(offset));
      unrolled<Run / kTogether>([&](auto group) __attribute__((always_inline)) {
        int8x16_t weights[kTogether * kWeights];
        unrolled<kTogether * kWeights>([&](auto v) __attribute__((always_inline)) {
          weights[v] = in_order(next[group * kTogether * kWeights + v]);
        });
        unrolled<kTogether * kWeights * Pixels>([&](auto i) __attribute__((always_inline)) {
          constexpr int kVector = i / Pixels;
          add<0, group * kTogether + kVector / kWeights>(sums[i % Pixels][kVector % kWeights],
                                                         weights[kVector], values[i % Pixels]);
        });
      });
    }
  }
};

template <class Op, int Run>
[[gnu::noinline]] void clip_tiles(const Tile& shared, int count) {
  const Tile tile = shared;
  for (int first = 0; first < count; first += Op::kPixels) {
    sum_block<Op, Run, Op::kPixels>(
        tile, first, [&](auto& sums) __attribute__((always_inline)) {
          clip_and_store(tile, sums, first);
        });
  }
}

template <class Op>
void tile_floats(const Tile& tile) {
  constexpr int kBatch = 24, kTail = 4;
  int first = 0;
  if (only_clips(*tile.epilogue)) {
    first = tile.pixel_count / Op::kPixels * Op::kPixels;
    tile.in_fours ? clip_tiles<Op, 4>(tile, first) : clip_tiles<Op, 1>(tile, first);
  }
  for (; first < tile.pixel_count; first += kBatch) {
    const int pixels = tile.pixel_count - first < kBatch ? tile.pixel_count - first : kBatch;
    alignas(64) float sums[kBatch * kBlock];
    // Square maps of an even side often leave four pixels over.
    const bool has_tail = Op::kPixels > kTail && tile.in_fours && pixels % Op::kPixels == kTail;
    const ptrdiff_t whole = has_tail ? pixels - kTail : pixels;
    if (whole > 0) spill_sums<Op>(tile, first, whole, sums);
    if (has_tail) {
      spill_tiles<Op, 4, kTail>(tile, first + whole, kTail,
                                reinterpret_cast<Floats*>(sums + whole * kBlock));
    }
    store_f32(tile, sums, 0, first, pixels);
  }
}

}  // namespace
}  // namespace knap::kernels
