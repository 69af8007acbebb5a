// The FP32 matrix product's tile.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/vector.h"

namespace knap::kernels {
namespace {

template <int Rows, int Vectors>
void multiply_tile(const Product& product, ptrdiff_t row, int column) {
  Floats sums[Rows][Vectors] = {};
  const float* a = product.a + row * product.a_row_step;
  const float* b = product.b + column;
  for (ptrdiff_t k = 0; k < product.depth; ++k, a += product.a_depth_step, b += kProductColumns) {
#pragma GCC unroll 16
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 16
      for (ptrdiff_t v = 0; v < Vectors; ++v)
        sums[r][v] = multiply_add(splat(a[r * product.a_row_step]), load<Floats>(b + v * kWidth),
                                  sums[r][v]);
    }
  }
  const int left = product.columns - column;
#pragma GCC unroll 16
  for (int r = 0; r < Rows; ++r) {
    Floats line[Vectors];
#pragma GCC unroll 16
    for (int v = 0; v < Vectors; ++v) line[v] = sums[r][v];
    float* out = product.out + (row + r) * product.out_row_step + column;
    left >= Vectors* kWidth ? __builtin_memcpy(out, line, sizeof line)
                            : __builtin_memcpy(out, line, left * sizeof(float));
  }
}

template <int Rows, int Vectors>
void multiply(const Product& product) {
  for (int column = 0; column < product.columns; column += Vectors * kWidth) {
    ptrdiff_t row = 0;
    for (; row + Rows <= product.rows; row += Rows)
      multiply_tile<Rows, Vectors>(product, row, column);
    for (; row < product.rows; ++row) multiply_tile<1, Vectors>(product, row, column);
  }
}

}  // namespace
}  // namespace knap::kernels
