// What a transformer does along each row between its products.
#pragma once

#include "runtime/kernels/portable/activation.h"

namespace knap::kernels {
namespace {

// Calls `body(at, values, lanes)` for each vector of a row. The last is filled up with `filler`.
template <class Body>
inline void along_row(const float* row, ptrdiff_t count, float filler, Body body) {
  ptrdiff_t at = 0;
#pragma GCC unroll 2
  for (; at + kWidth <= count; at += kWidth) body(at, load<Floats>(row + at), kWidth);
  if (at == count) return;
  Floats last = splat(filler);
  __builtin_memcpy(&last, row + at, (count - at) * sizeof(float));
  body(at, last, static_cast<int>(count - at));
}

inline Floats load_lanes(const float* from, int lanes) {
  Floats values{};
  __builtin_memcpy(&values, from, lanes * sizeof(float));
  return values;
}

inline void store_lanes(float* to, Floats values, int lanes) {
  __builtin_memcpy(to, &values, lanes * sizeof(float));
}

// Of `term(at, values, lanes)`. Short stretches add up in float, so a long row loses no bits.
template <class Term>
inline double row_sum(const float* row, ptrdiff_t count, float filler, Term term) {
  constexpr ptrdiff_t kStretch = 256;
  double total = 0;
  for (ptrdiff_t first = 0; first < count; first += kStretch) {
    Floats sums{};
    along_row(row + first, count - first < kStretch ? count - first : kStretch, filler,
              [&](ptrdiff_t at, Floats x, int lanes) { sums += term(first + at, x, lanes); });
    for (int lane = 0; lane < kWidth; ++lane) total += sums[lane];
  }
  return total;
}

inline void softmax(const float* in, float* out, ptrdiff_t count) {
  constexpr float kLowest = -__builtin_inff();
  Floats peaks = splat(kLowest);
  along_row(in, count, kLowest, [&](ptrdiff_t, Floats x, int) { peaks = at_least(peaks, x); });
  float peak = kLowest;
  for (int lane = 0; lane < kWidth; ++lane) peak = peaks[lane] > peak ? peaks[lane] : peak;
  const double sum = row_sum(in, count, kLowest, [&](ptrdiff_t at, Floats x, int lanes) {
    // At -88 its power of two has no bits, so a masked value gives exactly zero.
    const Floats power = exp_in_range(at_least(x - peak, splat(-88)));
    store_lanes(out + at, power, lanes);
    return power;
  });
  const auto factor = static_cast<float>(1 / sum);
  along_row(out, count, 0,
            [&](ptrdiff_t at, Floats x, int lanes) { store_lanes(out + at, x * factor, lanes); });
}

// The variance comes from a second pass, as mean(x * x) - mean(x)^2 cancels badly.
inline void normalize(const Normalization& shared, const float* in, float* out, ptrdiff_t count) {
  const Normalization how = shared;
  const auto size = static_cast<double>(count);
  float mean = 0;
  if (how.center) {
    // Counted from the first value, a large common part costs the float sums no bits.
    const float first = __builtin_isfinite(in[0]) != 0 ? in[0] : 0;
    const auto difference = [&](ptrdiff_t, Floats x, int) { return x - first; };
    mean = static_cast<float>(first + row_sum(in, count, first, difference) / size);
  }
  const auto square = [&](ptrdiff_t, Floats x, int) { return (x - mean) * (x - mean); };
  const auto scale =
      static_cast<float>(1 / __builtin_sqrt(row_sum(in, count, mean, square) / size + how.epsilon));
  along_row(in, count, 0, [&](ptrdiff_t at, Floats x, int lanes) {
    x = (x - mean) * scale;
    if (how.gains != nullptr)
      x = multiply_add(x, load_lanes(how.gains + at, lanes), load_lanes(how.offsets + at, lanes));
    store_lanes(out + at, x, lanes);
  });
}

}  // namespace
}  // namespace knap::kernels
