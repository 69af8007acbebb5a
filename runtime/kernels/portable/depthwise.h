// FP32 3x3 depthwise rows. They have so few multiplies that staging would add a third to their
// time.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/activation.h"

namespace knap::kernels {
namespace {

inline constexpr int kDepthwiseTaps = 9;
inline constexpr int kDepthwisePixels = 4;  // neighbours share their loads

struct DepthwiseFilter {
  Floats taps[kDepthwiseTaps], bias, low, high;
};

// Without a branch, as on a small map most pixels are at an edge.
[[gnu::always_inline]] inline Floats load_or_zero(const float* row, ptrdiff_t column, bool inside) {
  static constexpr Floats kZeros{};
  auto address = reinterpret_cast<uintptr_t>(row) + column * sizeof(float);
  asm("" : "+r"(address));
  address = __builtin_expect_with_probability(inside, true, 0.5)
                ? address
                : reinterpret_cast<uintptr_t>(&kZeros);
  asm("" : "+r"(address));
  return load<Floats>(__builtin_bit_cast(const void*, address));
}

template <int Stride, bool AtEdge>
[[gnu::always_inline]] inline void depthwise_pixels(const DepthwiseRow& row,
                                                    const DepthwiseFilter& filter, ptrdiff_t lane,
                                                    ptrdiff_t first) {
  constexpr int kColumns = (kDepthwisePixels - 1) * Stride + 3;
  const ptrdiff_t left = first * Stride - row.pad;
  Floats sums[kDepthwisePixels];
#pragma GCC unroll 4
  for (Floats& sum : sums) sum = filter.bias;
#pragma GCC unroll 3
  for (ptrdiff_t y = 0; y < 3; ++y) {
    Floats values[kColumns];
#pragma GCC unroll 9
    for (ptrdiff_t x = 0; x < kColumns; ++x) {
      const ptrdiff_t column = left * kBlock + lane + x * kBlock;
      values[x] =
          AtEdge ? load_or_zero(row.in[y], column,
                                static_cast<size_t>(left + x) < static_cast<size_t>(row.in_pixels))
                 : load<Floats>(row.in[y] + column);
    }
#pragma GCC unroll 12
    for (ptrdiff_t i = 0; i < ptrdiff_t{3} * kDepthwisePixels; ++i) {
      const ptrdiff_t x = i / kDepthwisePixels, p = i % kDepthwisePixels;
      sums[p] = multiply_add(values[p * Stride + x], filter.taps[3 * y + x], sums[p]);
    }
  }
#pragma GCC unroll 4
  for (ptrdiff_t p = 0; p < kDepthwisePixels; ++p) {
    if (!AtEdge || first + p < row.out_pixels)
      store(row.out + (first + p) * kBlock + lane, clamp(sums[p], filter.low, filter.high));
  }
}

template <int Stride>
void depthwise_row_at(const DepthwiseRow& shared) {
  const DepthwiseRow row = shared;
  const bool clips = row.activation.curve == Curve::kClip;
  DepthwiseFilter filter;
  filter.low = splat(clips ? row.activation.alpha : -__builtin_inff());
  filter.high = splat(clips ? row.activation.beta : __builtin_inff());
#pragma GCC unroll 1
  for (ptrdiff_t lane = 0; lane < kBlock; lane += kWidth) {
#pragma GCC unroll 9
    for (ptrdiff_t tap = 0; tap < kDepthwiseTaps; ++tap)
      filter.taps[tap] = load<Floats>(row.weights + tap * kBlock + lane);
    filter.bias = load<Floats>(row.weights + ptrdiff_t{kDepthwiseTaps} * kBlock + lane);
    for (ptrdiff_t first = 0; first < row.out_pixels; first += kDepthwisePixels) {
      const ptrdiff_t left = first * Stride - row.pad;
      if (left >= 0 && left + ptrdiff_t{kDepthwisePixels - 1} * Stride + 3 <= row.in_pixels) {
        depthwise_pixels<Stride, false>(row, filter, lane, first);
      } else {
        depthwise_pixels<Stride, true>(row, filter, lane, first);
      }
    }
  }
}

inline void depthwise_row(const DepthwiseRow& row) {
  row.stride == 1 ? depthwise_row_at<1>(row) : depthwise_row_at<2>(row);
  if (row.activation.curve > Curve::kClip)
    activate(row.activation, row.out, row.out, ptrdiff_t{row.out_pixels} * kBlock);
}

}  // namespace
}  // namespace knap::kernels
