// The transforms on either side of a Winograd convolution's products.
#pragma once

#include "runtime/kernels/portable/conv_f32.h"
#include "runtime/kernels/winograd.h"

namespace knap::kernels {
namespace {

inline Floats plus_times(Floats sum, float factor, Floats value) {
  return multiply_add(splat(factor), value, sum);
}

// One axis. `in(i)` reads a value and `out(i, value)` takes one.
[[gnu::always_inline]] inline void to_points(auto in, auto out) {
  constexpr float kNear2 = kNear * kNear, kFar2 = kFar * kFar;
  const Floats d1 = in(1), d2 = in(2), d3 = in(3), d4 = in(4);
  out(0, plus_times(plus_times(d4, -kNear2 - kFar2, d2), kNear2 * kFar2, in(0)));
  const Floats near_even = plus_times(d4, -kFar2, d2), near_odd = plus_times(d3, -kFar2, d1);
  out(1, plus_times(near_even, kNear, near_odd));
  out(2, plus_times(near_even, -kNear, near_odd));
  const Floats far_even = plus_times(d4, -kNear2, d2), far_odd = plus_times(d3, -kNear2, d1);
  out(3, plus_times(far_even, kFar, far_odd));
  out(4, plus_times(far_even, -kFar, far_odd));
  out(5, plus_times(plus_times(in(5), -kNear2 - kFar2, d3), kNear2 * kFar2, d1));
}

[[gnu::always_inline]] inline void from_points(auto in, auto out) {
  const Floats near_even = in(1) + in(2), near_odd = in(1) - in(2);
  const Floats far_even = in(3) + in(4), far_odd = in(3) - in(4);
  out(0, in(0) + near_even + far_even);
  out(1, plus_times(near_odd * splat(kNear), kFar, far_odd));
  out(2, plus_times(near_even * splat(kNear * kNear), kFar * kFar, far_even));
  out(3,
      plus_times(plus_times(in(5), kNear * kNear * kNear, near_odd), kFar * kFar * kFar, far_odd));
}

inline void winograd_input(const Patches& shared) {
  const Patches patches = shared;
  for (int patch = 0; patch < patches.count; ++patch) {
    const int top = (patches.first + patch) / patches.per_row * kPatchOutputs + patches.top;
    const int left = (patches.first + patch) % patches.per_row * kPatchOutputs + patches.left;
    for (int lane = 0; lane < kBlock; lane += kWidth) {
      Floats rows[kPatchInputs][kPatchInputs];
#pragma GCC unroll 1
      for (int y = 0; y < kPatchInputs; ++y) {
        const bool row_inside = top + y >= 0 && top + y < patches.height;
        const ptrdiff_t start = (ptrdiff_t{top + y} * patches.width + left) * kBlock + lane;
        to_points(
            [&](int x) {
              return row_inside && left + x >= 0 && left + x < patches.width
                         ? load<Floats>(patches.surface + (start + ptrdiff_t{x} * kBlock))
                         : Floats{};
            },
            [&](int x, Floats value) { rows[y][x] = value; });
      }
      float* points = patches.points + ptrdiff_t{patch} * kBlock + lane;
#pragma GCC unroll 1
      for (int x = 0; x < kPatchInputs; ++x) {
        to_points([&](int y) { return rows[y][x]; },
                  [&](int y, Floats value) {
                    store(points + (y * kPatchInputs + x) * patches.point_step, value);
                  });
      }
    }
  }
}

inline void winograd_output(const Patches& shared) {
  const Patches patches = shared;
  for (int patch = 0; patch < patches.count; ++patch) {
    alignas(64) float sums[kPatchOutputs][kPatchOutputs * kBlock];
    for (int lane = 0; lane < kBlock; lane += kWidth) {
      const float* points = patches.points + ptrdiff_t{patch} * kBlock + lane;
      Floats columns[kPatchOutputs][kPatchInputs];
#pragma GCC unroll 1
      for (int x = 0; x < kPatchInputs; ++x) {
        from_points(
            [&](int y) {
              return load<Floats>(points + (y * kPatchInputs + x) * patches.point_step);
            },
            [&](int y, Floats value) { columns[y][x] = value; });
      }
      const auto bias = load<Floats>(patches.bias + lane);
#pragma GCC unroll 1
      for (int y = 0; y < kPatchOutputs; ++y) {
        from_points([&](int x) { return columns[y][x]; },
                    [&](int x, Floats value) { store(&sums[y][x * kBlock + lane], value + bias); });
      }
    }
    const int top = (patches.first + patch) / patches.per_row * kPatchOutputs;
    const int left = (patches.first + patch) % patches.per_row * kPatchOutputs;
    const int columns = patches.width - left < kPatchOutputs ? patches.width - left : kPatchOutputs;
    for (int y = 0; y < kPatchOutputs && top + y < patches.height; ++y) {
      const ptrdiff_t start = (ptrdiff_t{top + y} * patches.width + left) * kBlock;
      finish_f32(*patches.epilogue, sums[y], patches.residual, patches.surface, start,
                 columns * kBlock);
    }
  }
}

}  // namespace
}  // namespace knap::kernels
