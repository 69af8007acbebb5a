// Between a blocked INT8 tensor and the blocks of 16 that the tiles work on. With 8 lanes, one of
// those is two of its surfaces, or the last one alone.
#pragma once

#include <cstring>

#include "runtime/core/tensor.h"

namespace knap {

template <class Move>
void move_block(const View& view, int64_t image, int64_t block, int64_t first, int64_t pixels,
                Move move) {
  constexpr int64_t kHalf = kLanes / 2;
  int8_t* low = view.as<int8_t>() + image * view.strides[0] +
                block * kLanes / view.lanes * view.strides[1] + first * view.lanes;
  if (view.lanes == kLanes) return move(low, 0, pixels * kLanes);
  int8_t* high = low + (block * kLanes + kHalf < view.shape[1] ? view.strides[1] : 0);
#pragma GCC unroll 4
  for (int64_t pixel = 0; pixel < pixels; ++pixel) {
    move(high + pixel * kHalf, pixel * kLanes + kHalf, kHalf);
    move(low + pixel * kHalf, pixel * kLanes, kHalf);
  }
}

inline void read_block(const View& from, int64_t image, int64_t block, int64_t first,
                       int64_t pixels, int8_t* to) {
  move_block(from, image, block, first, pixels,
             [to](const int8_t* stored, int64_t at, int64_t bytes) {
               std::memcpy(to + at, stored, bytes);
             });
}

inline void write_block(const int8_t* from, const View& to, int64_t image, int64_t block,
                        int64_t first, int64_t pixels) {
  move_block(to, image, block, first, pixels, [from](int8_t* stored, int64_t at, int64_t bytes) {
    std::memcpy(stored, from + at, bytes);
  });
}

}  // namespace knap
