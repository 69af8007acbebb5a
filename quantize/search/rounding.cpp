#include "quantize/search/rounding.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/core/shape.h"
#include "runtime/kernels/dispatch.h"

namespace knap::quantize {
namespace {

constexpr int64_t kMaxBlock = 1152;
constexpr double kDamping = 0.01;

// In place in the upper triangle: R, such that the positive definite matrix is R^T * R.
void factorize(std::vector<double>& matrix, int64_t size) {
  for (int64_t k = 0; k < size; ++k) {
    double* pivot_row = &matrix[k * size];
    const double root = std::sqrt(std::max(pivot_row[k], 1e-30));
    for (int64_t j = k; j < size; ++j) pivot_row[j] /= root;
    for (int64_t i = k + 1; i < size; ++i) {
      const double factor = pivot_row[i];
      double* row = &matrix[i * size];
      for (int64_t j = i; j < size; ++j) row[j] -= factor * pivot_row[j];
    }
  }
}

}  // namespace

Moments::Moments(int64_t size)
    : size_(size), block_size_(ceil_div(size, ceil_div(size, kMaxBlock))), sums_(size) {
  for (int64_t first = 0; first < size; first += block_size_) {
    const int64_t width = std::min(block_size_, size - first);
    products_.emplace_back(width * width);
  }
}

void Moments::add(std::span<const float> windows) {
  constexpr int64_t kColumns = kernels::kProductColumns;
  static const kernels::Kernels& kernels = kernels::chosen();
  const int64_t rows = std::ssize(windows) / size_;
  count_ += rows;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t i = 0; i < size_; ++i) sums_[i] += windows[row * size_ + i];
  }
  std::vector<float> panel(rows * kColumns);
  std::vector<float> part(block_size_ * kColumns);
  for (size_t block = 0; block < products_.size(); ++block) {
    const float* start = windows.data() + block * block_size_;
    const int64_t width = std::min(block_size_, size_ - static_cast<int64_t>(block) * block_size_);
    for (int64_t column = 0; column < width; column += kColumns) {
      const int64_t columns = std::min(kColumns, width - column);
      for (int64_t row = 0; row < rows; ++row)
        std::copy_n(start + row * size_ + column, columns, &panel[row * kColumns]);
      // The upper triangle is enough.
      kernels.multiply({start, 1, size_, panel.data(), part.data(), kColumns, column + columns,
                        rows, static_cast<int>(columns)});
      for (int64_t i = 0; i < column + columns; ++i) {
        for (int64_t j = 0; j < columns; ++j)
          products_[block][i * width + column + j] += part[i * kColumns + j];
      }
    }
  }
}

void Moments::round(std::span<float> filters) const {
  for (size_t block = 0; block < products_.size(); ++block) round_block(filters, block);
}

void Moments::round_block(std::span<float> filters, size_t block) const {
  const int64_t first = static_cast<int64_t>(block) * block_size_;
  const int64_t width = std::min(block_size_, size_ - first);
  // About the mean, since the bias makes up for that part of the error.
  const auto covariance = [&](int64_t i, int64_t j) {
    return products_[block][std::min(i, j) * width + std::max(i, j)] / static_cast<double>(count_) -
           mean(first + i) * mean(first + j);
  };
  // The liveliest inputs are rounded first, which is last in this order.
  std::vector<int64_t> order(width);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return covariance(i, i); });
  double energy = 0;
  for (int64_t i = 0; i < width; ++i)
    energy += std::max(covariance(i, i), 0.0) + 1e-2 * mean(first + i) * mean(first + i);
  // With few windows for their length, the correlations are partly chance.
  const double doubt = kDamping + 0.1 * static_cast<double>(width) / static_cast<double>(count_);
  std::vector<double> factor(width * width);
  for (int64_t i = 0; i < width; ++i) {
    for (int64_t j = i; j < width; ++j) factor[i * width + j] = covariance(order[i], order[j]);
    factor[i * width + i] += doubt * energy / static_cast<double>(width) + 1e-9;
  }
  factorize(factor, width);

  // The output's error is |R * e| for that triangular R, so from the last weight back, each is
  // rounded from the value that cancels its row.
  const int64_t count = std::ssize(filters) / size_;
  std::vector<float> errors(width * count);
  std::vector<float> pull(count);
  for (int64_t i = width - 1; i >= 0; --i) {
    std::ranges::fill(pull, 0.F);
    for (int64_t j = i + 1; j < width; ++j) {
      const auto share = static_cast<float>(factor[i * width + j] / factor[i * width + i]);
      for (int64_t f = 0; f < count; ++f) pull[f] += share * errors[j * count + f];
    }
    for (int64_t f = 0; f < count; ++f) {
      float& weight = filters[f * size_ + first + order[i]];
      const float wanted = std::isfinite(pull[f]) ? weight + pull[f] : weight;
      const float rounded = std::clamp(std::nearbyint(wanted), -127.F, 127.F);
      errors[i * count + f] = weight - rounded;
      weight = rounded;
    }
  }
}

}  // namespace knap::quantize
