#pragma once

#include <random>
#include <vector>

#include "runtime/core/shape.h"

namespace knap::test {

// Without the standard distributions, so that a seed gives the same case on every platform.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  // Both ends included.
  int64_t integer(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  float real(float low, float high) {
    return low + (high - low) * static_cast<float>(integer(0, 1 << 24)) * 0x1p-24F;
  }
  bool one_in(int64_t count) { return integer(1, count) == 1; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[integer(0, std::ssize(choices) - 1)];
  }

  template <class T>
  std::vector<T> integers(int64_t count, int64_t low, int64_t high) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(integer(low, high));
    return values;
  }
  std::vector<int8_t> bytes(int64_t count) { return integers<int8_t>(count, -128, 127); }
  std::vector<float> reals(int64_t count, float low = -1, float high = 1) {
    std::vector<float> values(count);
    for (float& value : values) value = real(low, high);
    return values;
  }

  Shape axis_order(int rank) {
    Shape order;
    for (int axis = 0; axis < rank; ++axis) {
      order.push_back(axis);
      std::swap(order[axis], order[integer(0, axis)]);
    }
    return order;
  }
  // Some shape of `count` elements.
  Shape factors(int64_t count, int rank) {
    Shape shape = Shape::filled(rank, 1);
    for (int64_t prime = 2; count > 1; ++prime) {
      for (; count % prime == 0; count /= prime) shape[integer(0, rank - 1)] *= prime;
    }
    return shape;
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace knap::test
