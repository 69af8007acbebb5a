// A short list of integers that lives on the stack: dimensions, strides or an axis order.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

namespace knap {

inline constexpr int kMaxRank = 10;
inline constexpr int64_t kMaxElements = int64_t{1} << 31;

class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(std::span(dims.begin(), dims.size())) {}
  Shape(const std::vector<int64_t>& dims) : Shape(std::span(dims)) {}
  explicit Shape(std::span<const int64_t> dims);
  static Shape filled(int rank, int64_t value);

  int rank() const { return rank_; }
  int64_t& operator[](int64_t axis) { return dims_[axis]; }
  int64_t operator[](int64_t axis) const { return dims_[axis]; }
  int64_t back() const { return dims_[rank_ - 1]; }
  const int64_t* begin() const { return dims_.data(); }
  const int64_t* end() const { return dims_.data() + rank_; }
  void push_back(int64_t dim);
  void append(const Shape& more);

  // Axes first..last-1.
  Shape part(int first, int last) const {
    return Shape(std::span(begin() + first, begin() + last));
  }
  int64_t count(int first, int last) const;
  int64_t count() const { return count(0, rank_); }
  std::vector<int64_t> vector() const { return {begin(), end()}; }
  bool operator==(const Shape& other) const { return std::ranges::equal(*this, other); }

 private:
  std::array<int64_t, kMaxRank> dims_{};
  int rank_ = 0;
};

// "1x3x640x640", or "scalar".
std::string to_text(const Shape& shape);

// Refuses negative and oversized dimensions, after which no product of them overflows.
void check_shape(const Shape& shape);

Shape dense_strides(const Shape& shape);

// NumPy's rule.
Shape broadcast(const Shape& a, const Shape& b);

constexpr int64_t ceil_div(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace knap
