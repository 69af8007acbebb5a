// Naive definitions that share no code with the kernels.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/core/tensor.h"

namespace knap::test {

inline double reference_function(const fb::Function& function, double x) {
  const double alpha = function.alpha();
  const double beta = function.beta();
  switch (function.kind()) {
    case fb::UnaryKind::Identity:
      return x;
    case fb::UnaryKind::Clip:
      return std::clamp(x, alpha, beta);
    case fb::UnaryKind::LeakyRelu:
      return x < 0 ? alpha * x : x;
    case fb::UnaryKind::Sigmoid:
      return 1 / (1 + std::exp(-x));
    case fb::UnaryKind::Silu:
      return x / (1 + std::exp(-x));
    case fb::UnaryKind::HardSigmoid:
      return std::clamp(alpha * x + beta, 0., 1.);
    case fb::UnaryKind::HardSwish:
      return x * std::clamp(x + 3, 0., 6.) / 6;
    case fb::UnaryKind::Tanh:
      return std::tanh(x);
    case fb::UnaryKind::Gelu:
      return x * std::erfc(-x / std::sqrt(2.)) / 2;
    case fb::UnaryKind::Erf:
      return std::erf(x);
    case fb::UnaryKind::Exp:
      return std::exp(x);
    case fb::UnaryKind::Affine:
      return alpha * x + beta;
    case fb::UnaryKind::Square:
      return x * x;
    default:
      throw std::invalid_argument("this function has no reference yet");
  }
}

inline int8_t reference_byte(float value) {
  return static_cast<int8_t>(std::clamp(std::nearbyint(value), -128.F, 127.F));
}

inline Shape reference_conv_shape(const fb::ConvT& op, const Shape& x, const Shape& w) {
  const auto size = [&](int i) {
    const int64_t last_tap = (w[i + 2] - 1) * op.dilations[i];
    return (x[i + 2] + op.pads[i] + op.pads[i + 2] - last_tap - 1) / op.strides[i] + 1;
  };
  return {x[0], w[0], size(0), size(1)};
}

// The sums of a convolution, NCHW, without bias. Those of bytes are exact.
template <class T>
std::vector<double> reference_conv_sums(const fb::ConvT& op, const Shape& x_shape, const T* x,
                                        const Shape& w_shape, const T* w) {
  const Shape out = reference_conv_shape(op, x_shape, w_shape);
  const int64_t height = x_shape[2];
  const int64_t width = x_shape[3];
  const int64_t depth = w_shape[1];
  const int64_t taps = w_shape.count(2, 4);
  std::vector<double> sums(out.count());
  for (int64_t i = 0; i < std::ssize(sums); ++i) {
    const int64_t channel = i / (out[2] * out[3]) % out[1];
    const int64_t image = i / (out[1] * out[2] * out[3]);
    const int64_t first_plane = image * x_shape[1] + channel / (out[1] / op.groups) * depth;
    const int64_t top = i / out[3] % out[2] * op.strides[0] - op.pads[0];
    const int64_t left = i % out[3] * op.strides[1] - op.pads[1];
    double sum = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t row = top + tap / w_shape[3] * op.dilations[0];
      const int64_t column = left + tap % w_shape[3] * op.dilations[1];
      const bool inside = row >= 0 && row < height && column >= 0 && column < width;
      for (int64_t c = 0; c < depth; ++c) {
        const T value = inside ? x[((first_plane + c) * height + row) * width + column]
                               : static_cast<T>(op.pad_value);
        sum += static_cast<double>(value) * w[(channel * depth + c) * taps + tap];
      }
    }
    sums[i] = sum;
  }
  return sums;
}

}  // namespace knap::test
