// Pixels of one block of eight channels, which are FP16, or in a wide run FP32.
#pragma once

#include <cstring>

#include "runtime/ops/op.h"

namespace knap {

// `first` counts elements. On the FP32 side the pixels lie `step` elements apart.
inline void load_pixels(const Call& call, const View& from, int64_t first, int64_t pixels,
                        float* to, int64_t step) {
  constexpr int kWidth = kernels::kHalfBlock;
  if (from.type == Type::F16)
    return call.kernels.widen_halves(from.as<uint16_t>() + first, to, step, pixels);
  for (int64_t i = 0; i < pixels; ++i)
    std::memcpy(to + i * step, from.as<float>() + first + i * kWidth, kWidth * sizeof(float));
}

inline void store_pixels(const Call& call, const float* from, int64_t step, const View& to,
                         int64_t first, int64_t pixels) {
  constexpr int kWidth = kernels::kHalfBlock;
  if (to.type == Type::F16)
    return call.kernels.narrow_to_halves(from, step, to.as<uint16_t>() + first, pixels);
  for (int64_t i = 0; i < pixels; ++i)
    std::memcpy(to.as<float>() + first + i * kWidth, from + i * step, kWidth * sizeof(float));
}

// All channels of some pixels of one image, as rows of `step` floats.
inline void load_rows(const Call& call, const View& from, int64_t image, int64_t first_pixel,
                      int64_t pixels, float* rows, int64_t step) {
  for (int64_t c = 0; c < from.shape[1]; c += from.lanes) {
    const int64_t first = image * from.strides[0] + c / from.lanes * from.strides[1];
    load_pixels(call, from, first + first_pixel * from.lanes, pixels, rows + c, step);
  }
}

}  // namespace knap
