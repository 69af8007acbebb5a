// The dense loop of aarch64, scheduled by hand. A step multiplies a few vectors of weights by one
// lane of each pixel's register, as SDOT, FMLA and SMLAL all can.
//
// The Cortex-A55 and A53 issue in order, so each load sits beside a multiply, a pass over the
// pixels ahead of its use. The other cores do not mind. With 6 pixels all 32 registers are taken.
#pragma once

#include <utility>

#include "runtime/kernels/arm/integers.h"

namespace knap::kernels {
namespace {

inline constexpr int kLanePixels = 6;

// Calls `body(index)` with each index as a constant.
template <int Count>
[[gnu::always_inline]] inline void unrolled(auto body) {
  [&]<int... I>(std::integer_sequence<int, I...>) __attribute__((always_inline)) {
    (body(std::integral_constant<int, I>()), ...);
  }
  (std::make_integer_sequence<int, Count>());
}

// Being volatile, the loads and multiplies keep their order.
template <int Bytes>
[[gnu::always_inline]] inline int8x16_t load_lanes(const std::byte* base, ptrdiff_t offset) {
  int8x16_t value;
  if constexpr (Bytes == 16)
    asm volatile("ldr %q0, [%1, %2]" : "=w"(value) : "r"(base), "r"(offset));
  if constexpr (Bytes == 8)
    asm volatile("ldr %d0, [%1, %2]" : "=x"(value) : "r"(base), "r"(offset));
  if constexpr (Bytes == 4)
    asm volatile("ldr %s0, [%1, %2]" : "=w"(value) : "r"(base), "r"(offset));
  if constexpr (Bytes == 2)
    asm volatile("ldr %h0, [%1, %2]" : "=x"(value) : "r"(base), "r"(offset));
  return value;
}

// `Op` has the type of a Sum, the kValueBytes of a pixel's step, the kWeights vectors of a step,
// the kSums of a pixel, and add<Which sum, Lane>(sum, weights, values).
// `Run` steps share a load of values.
template <class Op, int Run, int Pixels>
[[gnu::always_inline]] inline void add_steps(const Tile& tile, int first_pixel, int first_step,
                                             int end_step,
                                             typename Op::Sum (&sums)[Pixels][Op::kSums]) {
  constexpr int kPasses = Run * Op::kSums, kVectors = Run * Op::kWeights,
                kShared = Op::kSums / Op::kWeights;
  constexpr int kBytes = Run * Op::kValueBytes, kBases = 4;
  const std::byte* windows[Pixels];
  int8x16_t values[Pixels];
  const int32_t* step = tile.steps + first_step;
  const int32_t* const end = tile.steps + end_step;
  unrolled<Pixels>([&](auto p) __attribute__((always_inline)) {
    windows[p] = tile.input + tile.pixels[first_pixel + p];
    values[p] = load_lanes<kBytes>(windows[p], *step);
  });
  const auto* base =
      static_cast<const std::byte*>(tile.weights) + ptrdiff_t{first_step} * Op::kWeights * 16;
  int8x16_t weights = load_lanes<16>(base, 0), next = weights;
  do {
    ptrdiff_t offset = 0;
    unrolled<kPasses * Pixels>([&](auto i) __attribute__((always_inline)) {
      constexpr int kPass = i / Pixels, kPixel = i % Pixels, kSum = kPass % Op::kSums;
      Op::template add<kSum, kPass / Op::kSums>(sums[kPixel][kSum], weights, values[kPixel]);
      if constexpr (kPixel == 0 && kPass % kShared == 0) {
        constexpr int kVector = kPass / kShared;
        next = load_lanes<16>(base + kVector / kBases * kBases * 16, (kVector % kBases + 1) * 16);
      }
      if constexpr (kPass == 0 && kPixel == Pixels - 1)
        asm volatile("ldrsw %0, [%1, %2]" : "=r"(offset) : "r"(step), "r"(ptrdiff_t{4} * Run));
      if constexpr (kPass == kPasses - 1)
        values[kPixel] = load_lanes<kBytes>(windows[kPixel], offset);
      if constexpr (kPixel == Pixels - 1 && kPass % kShared == kShared - 1) weights = next;
    });
    base += kVectors * 16;
    step += Run;
  } while (step != end);
}

// Sums `Pixels` pixels of one block and gives them to `finish`. An Op with another number of
// kPixels has a loop of its own.
template <class Op, int Run, int Pixels>
[[gnu::always_inline]] inline void sum_block(const Tile& tile, int first, auto&& finish) {
  typename Op::Sum sums[Pixels][Op::kSums];
  unrolled<Pixels * Op::kSums>([&](auto i) __attribute__((always_inline)) {
    // Loads leave the vector pipes alone, which copies of a register would not.
    sums[i / Op::kSums][i % Op::kSums] = reinterpret_cast<typename Op::Sum>(
        load_lanes<16>(static_cast<const std::byte*>(tile.bias), i % Op::kSums * 16));
  });
  if constexpr (Op::kPixels == kLanePixels) {
    add_steps<Op, Run>(tile, first, 0, tile.step_count, sums);
  } else {
    Op::template add_all<Run>(tile, first, sums);
  }
  finish(sums);
}

template <class Op, int Run, int Pixels>
[[gnu::noinline]] void spill_tiles(const Tile& tile, int first, int count, typename Op::Sum* out) {
  for (const int end = first + count; first < end; first += Pixels, out += Pixels * Op::kSums) {
    sum_block<Op, Run, Pixels>(
        tile, first, [&](auto& sums) __attribute__((always_inline)) {
          unrolled<Pixels * Op::kSums>([&](auto i) __attribute__((always_inline)) {
            out[i] = sums[i / Op::kSums][i % Op::kSums];
          });
        });
  }
}

// `out` has room for whole tiles.
template <class Op>
void spill_sums(const Tile& tile, int first, int count, void* out) {
  constexpr int kFew = 2;
  auto* sums = static_cast<typename Op::Sum*>(out);
  const int left = count % Op::kPixels, whole = left > kFew ? count : count - left;
  tile.in_fours ? spill_tiles<Op, 4, Op::kPixels>(tile, first, whole, sums)
                : spill_tiles<Op, 1, Op::kPixels>(tile, first, whole, sums);
  if (whole < count) spill_tiles<Op, 1, kFew>(tile, first + whole, left, sums + whole * Op::kSums);
}

}  // namespace
}  // namespace knap::kernels
