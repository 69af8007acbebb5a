#include "targets/rockchip/sim/int8_units.h"

#include <cmath>
#include <numeric>

namespace knap::rockchip::sim {
namespace {

// Unsigned, so that a sum past 32 bits wraps as the CPU's does.
int32_t dot_product(const int16_t* a, const int16_t* b, int64_t count) {
  uint32_t sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return static_cast<int32_t>(sum);
}

void gather_window(const Int8Convolution& conv, int64_t y, int64_t x, int16_t* window) {
  for (int64_t tap = 0; tap < conv.taps(); ++tap, window += conv.channels) {
    const int64_t row = y * conv.y.stride - conv.y.before + tap / conv.x.kernel;
    const int64_t column = x * conv.x.stride - conv.x.before + tap % conv.x.kernel;
    const int16_t* pixel = row < 0 || row >= conv.y.input ? conv.above.data()
                           : column < 0 || column >= conv.x.input
                               ? conv.beside.data()
                               : &conv.input[(row * conv.x.input + column) * conv.channels];
    std::copy_n(pixel, conv.channels, window);
  }
}

// With the inputs' sums, each times its gain. Channels without weights get none.
void multiply(const Int8Convolution& conv, std::span<const int16_t> window,
              std::span<int64_t> sums) {
  const int64_t size = std::ssize(window);
  std::ranges::fill(sums, 0);
  if (conv.depthwise) {
    for (int64_t at = 0; at < size; at += conv.channels) {
      for (int64_t c = 0; c < std::min(conv.channels, int64_t{std::ssize(sums)}); ++c)
        sums[c] += int64_t{window[at + c]} * (conv.weights[at + c] + conv.operands[c].gain);
    }
    return;
  }
  const int64_t inputs = std::accumulate(window.begin(), window.end(), int64_t{0});
  for (int64_t k = 0; k < std::ssize(conv.weights) / size; ++k)
    sums[k] =
        dot_product(window.data(), &conv.weights[k * size], size) + inputs * conv.operands[k].gain;
}

}  // namespace

void Window::expect_sound() const {
  expect(input > 0 && kernel > 0 && stride > 0, "an input size, kernel size or stride is 0");
  expect(std::max(before, after()) < kernel, "a padding of ", std::max(before, after()),
         " is not less than the window's size, ", kernel);
}

void Int8Convolution::read_input(const Surfaces<const std::byte>& surfaces) {
  input.resize(y.input * x.input * channels);
  int16_t* next = input.data();
  for (int64_t pixel = 0; pixel < y.input * x.input; ++pixel) {
    for (int64_t surface = 0; surface < channels / surfaces.atom_bytes; ++surface) {
      const std::byte* atom = surfaces.atom(surface, pixel / x.input, pixel % x.input);
      for (int64_t lane = 0; lane < surfaces.atom_bytes; ++lane)
        *next++ = int16_t{load<int8_t>(atom, lane)};
    }
  }
}

void Int8Convolution::read_weights(const std::byte* bytes, int64_t kernels, int64_t group) {
  constexpr int64_t kSlice = 32;
  weights.resize(kernels * taps() * channels);
  int64_t from = 0;
  for (int64_t k0 = 0; k0 < kernels; k0 += group) {
    for (int64_t c0 = 0; c0 < channels; c0 += kSlice) {
      for (int64_t tap = 0; tap < taps(); ++tap) {
        for (int64_t k = k0; k < std::min(k0 + group, kernels); ++k) {
          for (int64_t c = c0; c < std::min(c0 + kSlice, channels); ++c)
            weights[(k * taps() + tap) * channels + c] = int16_t{load<int8_t>(bytes, from++)};
        }
      }
    }
  }
}

void Int8Convolution::run(const Surfaces<std::byte>& output, Finish finish) const {
  std::vector<int16_t> window(taps() * channels);
  std::vector<int64_t> values(operands.size());
  for (int64_t pixel = 0; pixel < y.output * x.output; ++pixel) {
    const int64_t row = pixel / x.output, column = pixel % x.output;
    gather_window(*this, row, column, window.data());
    multiply(*this, window, values);
    for (size_t c = 0; c < values.size(); ++c) {
      const int64_t product = (values[c] + operands[c].bias) * operands[c].multiplier;
      values[c] = saturate<int32_t>(round_to_even(product, product < 0 ? negative_shift : shift));
    }
    finish(row, column, values);
    for (int64_t surface = 0; surface < std::ssize(output.starts); ++surface) {
      std::byte* atom = output.atom(surface, row, column);
      for (int64_t lane = 0; lane < output.atom_bytes; ++lane)
        store(atom, lane, static_cast<int8_t>(values[surface * output.atom_bytes + lane]));
    }
  }
}

bool OutputConverter::convert(std::span<int64_t> values) const {
  bool tied = false;
  for (int64_t& value : values) {
    const int64_t product = value * scale;
    const int64_t result =
        ties_away ? round_away(product, shift) + offset : round_to_even(product, shift, offset);
    tied |= shift > 0 && fraction(product, shift) == int64_t{1} << (shift - 1) && result >= -129 &&
            result <= 128;
    value = int64_t{saturate<int8_t>(result)};
  }
  return tied;
}

void Int8Pooling::run(const Surfaces<const std::byte>& input,
                      const Surfaces<std::byte>& output) const {
  const int64_t taps = y.kernel * x.kernel;
  const auto pooled = [&](int64_t surface, int64_t top, int64_t left, int64_t lane) {
    int64_t sum = 0, most = INT64_MIN, least = INT64_MAX;
    for (int64_t row = top; row < top + y.kernel; ++row) {
      for (int64_t column = left; column < left + x.kernel; ++column) {
        const bool inside = row >= 0 && row < y.input && column >= 0 && column < x.input;
        const int64_t value =
            inside ? load<int8_t>(input.atom(surface, row, column), lane) : padding;
        sum += value;
        most = std::max(most, value);
        least = std::min(least, value);
      }
    }
    if (method != kAverage) return method == kMax ? most : least;
    const auto total = static_cast<double>(sum);
    return static_cast<int64_t>(
        std::nearbyint(reciprocal == 0 ? total / static_cast<double>(taps) : total * reciprocal));
  };
  for (int64_t surface = 0; surface < std::ssize(output.starts); ++surface) {
    for (int64_t pixel = 0; pixel < y.output * x.output; ++pixel) {
      const int64_t row = pixel / x.output, column = pixel % x.output;
      for (int64_t lane = 0; lane < output.atom_bytes; ++lane) {
        store(output.atom(surface, row, column), lane,
              saturate<int8_t>(
                  pooled(surface, row * y.stride - y.before, column * x.stride - x.before, lane)));
      }
    }
  }
}

}  // namespace knap::rockchip::sim
