// INT8 tiles on SDOT. Sums are rounded without leaving the registers.
#pragma once

#include "runtime/kernels/arm/conv_i8.h"

namespace knap::kernels {
namespace {

struct Dot {
  using Sum = int32x4_t;
  static constexpr int kPixels = kLanePixels, kValueBytes = 4, kWeights = 4, kSums = 4;
  template <int Which, int Lane>
  [[gnu::always_inline]] static void add(Sum& sum, int8x16_t weights, int8x16_t values) {
    asm volatile("sdot %0.4s, %1.16b, %2.4b[%c3]"
                 : "+w"(sum)
                 : "w"(weights), "w"(values), "n"(Lane));
  }
};

// No register is free for these during the sums, so each tile has to read them afresh.
template <class T>
[[gnu::always_inline]] inline const T& read_again(const T& constants) {
  const T* address = &constants;
  asm volatile("" : "+r"(address));
  return *address;
}

template <int Run, bool HasResidual, class Result>
[[gnu::noinline]] void round_dots(const Tile& shared, const Requant& constants, int first,
                                  int count, Result* out) {
  const Tile tile = shared;
  for (const int end = first + count; first < end;
       first += kLanePixels, out += kLanePixels * kBlock) {
    sum_block<Dot, Run, kLanePixels>(
        tile, first, [&](auto& sums) __attribute__((always_inline)) {
          const Requant requant = read_again(constants);
          const Epilogue epilogue = read_again(*tile.epilogue);
          unrolled<kLanePixels / 2>([&](auto pair) __attribute__((always_inline)) {
            Result* to = out + 2 * pair * kBlock;
            if constexpr (HasResidual) {
              const auto* residual =
                  reinterpret_cast<const int8_t*>(tile.residual) + (first + 2 * pair) * kBlock;
              requant.finish<2>(sums + 2 * pair, residual_from(epilogue, residual), to);
            } else {
              requant.finish<2>(sums + 2 * pair, kNoResidual, to);
            }
          });
        });
  }
}

template <int Run>
void round_dots(const Tile& tile, int pixels) {
  const Requant requant(tile);
  auto* out = reinterpret_cast<int8_t*>(tile.output);
  if (tile.epilogue->residual == Residual::kBefore)
    return round_dots<Run, true>(tile, requant, 0, pixels, out);
  for (int first = 0; first < pixels; first += kBatchPixels) {
    const int count = pixels - first < kBatchPixels ? pixels - first : kBatchPixels;
    alignas(16) int16_t indices[kBatchPixels * kBlock];
    tile.epilogue->table != nullptr
        ? round_dots<Run, false>(tile, requant, first, count, +indices)
        : round_dots<Run, false>(tile, requant, first, count, out + first * kBlock);
    look_up_and_add(tile, indices, first, count);
  }
}

inline void tile_dot(const Tile& tile) {
  const Epilogue& epilogue = *tile.epilogue;
  const bool is_rare =
      epilogue.like_npu || (epilogue.table != nullptr && epilogue.residual == Residual::kBefore);
  const int whole = is_rare ? 0 : tile.pixel_count / kLanePixels * kLanePixels;
  if (whole > 0) tile.in_fours ? round_dots<4>(tile, whole) : round_dots<1>(tile, whole);
  pixels_i8<spill_sums<Dot>>(tile, whole);
}

// Three rows of one input column, as four bytes for each channel. The fourth has no weight.
struct Column {
  int8x16_t quarters[4];

  [[gnu::always_inline]] Column(const std::byte* top, ptrdiff_t row_bytes) {
    const auto last = load<int8x16_t>(top + 2 * row_bytes);
    const int8x16x2_t upper = vzipq_s8(load<int8x16_t>(top), load<int8x16_t>(top + row_bytes));
    const int8x16x2_t lower = vzipq_s8(last, last);
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const int16x8x2_t both =
          vzipq_s16(vreinterpretq_s16_s8(upper.val[half]), vreinterpretq_s16_s8(lower.val[half]));
      quarters[2 * half] = vreinterpretq_s8_s16(both.val[0]);
      quarters[2 * half + 1] = vreinterpretq_s8_s16(both.val[1]);
    }
  }
};

// Along a row, each column is interleaved once and added to the sums of every window that it is in.
// `finish(pixel, sums)` takes each pixel's.
template <int Stride>
[[gnu::always_inline]] inline void slide_3x3(const Tile& tile, int first, int count, auto finish) {
  int8x16_t weights[3][4];
  unrolled<12>(
      [&](auto i) { weights[i / 4][i % 4] = static_cast<const int8x16_t*>(tile.weights)[i]; });
  const ptrdiff_t row_bytes = tile.row_bytes;
  const std::byte* top = tile.input + tile.pixels[first];
  using Sums = int32x4_t[1][4];
  const auto add = [&](Sums & sums, int tap, const Column& column) __attribute__((always_inline)) {
    unrolled<4>([&](auto v) __attribute__((always_inline)) {
      const int32x4_t start = tap > 0 ? sums[0][v]
                                      : reinterpret_cast<int32x4_t>(load_lanes<16>(
                                            static_cast<const std::byte*>(tile.bias), v * 16));
      sums[0][v] = vdotq_s32(start, weights[tap][v], column.quarters[v]);
    });
  };
  const auto next = [&]() __attribute__((always_inline)) {
    const Column column(top, row_bytes);
    top += kBlock;
    return column;
  };
  const int end = first + count;
  Sums a, b;
  add(a, 0, next());
  if constexpr (Stride == 1) {
    const Column second = next();
    add(a, 1, second);
    add(b, 0, second);
  }
  const auto advance = [&](Sums & older, Sums & newer) __attribute__((always_inline)) {
    if constexpr (Stride == 2) add(older, 1, next());
    const Column column = next();
    add(older, 2, column);
    add(newer, Stride == 1 ? 1 : 0, column);
    finish(first++, older);
    if constexpr (Stride == 1) add(older, 0, column);
  };
  while (first + 2 <= end) {
    advance(a, b);
    advance(b, a);
  }
  if (first < end) advance(a, b);
}

// Cuts the pixels from `first` at the ends of rows.
template <int Stride>
[[gnu::noinline]] void slide_rows(const Tile& shared, int first, int count, auto finish) {
  const Tile tile = shared;
  for (const int end = first + count; first < end;) {
    const int to_edge = tile.row_pixels - (tile.first_column + first) % tile.row_pixels;
    const int taken = to_edge < end - first ? to_edge : end - first;
    slide_3x3<Stride>(tile, first, taken, finish);
    first += taken;
  }
}

inline void slide(const Tile& tile, int first, int count, auto finish) {
  tile.stride == 1 ? slide_rows<1>(tile, first, count, finish)
                   : slide_rows<2>(tile, first, count, finish);
}

inline void spill_3x3(const Tile& tile, int first, int count, void* out) {
  slide(
      tile, first,
      count, [=](int pixel, const int32x4_t(&sums)[1][4]) __attribute__((always_inline)) {
        unrolled<4>(
            [&](auto v) { static_cast<int32x4_t*>(out)[(pixel - first) * 4 + v] = sums[0][v]; });
      });
}

inline void tile_3x3(const Tile& tile) {
  const Epilogue& epilogue = *tile.epilogue;
  if (epilogue.like_npu || epilogue.table != nullptr || epilogue.residual != Residual::kNone)
    return tile_i8<spill_3x3>(tile);
  const Requant constants(tile);
  slide(
      tile, 0, tile.pixel_count,
      [&constants, out = reinterpret_cast<int8_t*>(tile.output) ](
          int pixel, const int32x4_t(&sums)[1][4]) __attribute__((always_inline)) {
        read_again(constants).finish<1>(sums, kNoResidual, out + pixel * kBlock);
      });
}

}  // namespace
}  // namespace knap::kernels
