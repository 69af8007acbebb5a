#include "targets/rockchip/chips/rk3588/sim/mac.h"

#include <array>
#include <bit>
#include <numeric>

namespace knap::rk3588::sim {
namespace {

constexpr int64_t kSliceChannels = 32;
constexpr int64_t kFp16Kernels = 16;
constexpr int64_t kKernelsAtOnce = 4;

struct InputConverter {
  bool enabled;
  bool adds_first;
  int64_t scale, offset;
  int shift;
};

InputConverter input_converter(const Task& task, int64_t channel) {
  static constexpr std::array<std::array<Field, 3>, 4> kFields{{
      {cna::CVT_CON1::CVT_SCALE0, cna::CVT_CON1::CVT_OFFSET0, cna::CVT_CON0::CVT_TRUNCATE_0},
      {cna::CVT_CON2::CVT_SCALE1, cna::CVT_CON2::CVT_OFFSET1, cna::CVT_CON0::CVT_TRUNCATE_1},
      {cna::CVT_CON3::CVT_SCALE2, cna::CVT_CON3::CVT_OFFSET2, cna::CVT_CON0::CVT_TRUNCATE_2},
      {cna::CVT_CON4::CVT_SCALE3, cna::CVT_CON4::CVT_OFFSET3, cna::CVT_CON0::CVT_TRUNCATE_3},
  }};
  const auto& [scale, offset, shift] = kFields[channel];
  return {!task.on(cna::CVT_CON0::CVT_BYPASS) &&
              (task[cna::CVT_CON5::PER_CHANNEL_CVT_EN] >> channel & 1) != 0,
          task.on(cna::CVT_CON0::CVT_TYPE), task.signed_value(scale), task.signed_value(offset),
          static_cast<int>(task[shift])};
}

int8_t convert(Task& task, const InputConverter& converter, int8_t byte) {
  const int64_t value = task.on(cna::CVT_CON0::DATA_SIGN) ? byte : static_cast<uint8_t>(byte);
  const int64_t product = (value + (converter.adds_first ? converter.offset : 0)) * converter.scale;
  if (fraction(product, converter.shift) != 0)
    task.doubt("the input converter rounds, by an unknown rule");
  return saturate<int8_t>(round_to_even(product, converter.shift) +
                          (converter.adds_first ? 0 : converter.offset));
}

// Several kernels at once share the loads of the window.
void dot_products(const int16_t* window, const int16_t* kernels, int64_t size, int64_t* sums) {
  // Unsigned, so that a sum past 32 bits wraps as the CPU's does.
  std::array<uint32_t, kKernelsAtOnce> dots{};
  for (int64_t i = 0; i < size; ++i) {
    for (int64_t k = 0; k < kKernelsAtOnce; ++k) dots[k] += window[i] * kernels[k * size + i];
  }
  for (const uint32_t dot : dots) *sums++ = static_cast<int32_t>(dot);
}

// The chip sums a run of products exactly, and rounds once. Inlined, this is not vectorised.
[[gnu::noinline]] void add_run(const double* inputs, const double* weights, int64_t size,
                               float* sums) {
  using Pair [[gnu::vector_size(16)]] = double;
  Pair dots[kFp16Kernels / 2] = {};
  for (int64_t i = 0; i < size; ++i) {
    const auto* row = reinterpret_cast<const std::byte*>(weights + i * kFp16Kernels);
    for (int64_t k = 0; k < kFp16Kernels / 2; ++k) dots[k] += inputs[i] * load<Pair>(row, k);
  }
  for (int64_t k = 0; k < kFp16Kernels; ++k) sums[k] += static_cast<float>(dots[k / 2][k % 2]);
}

}  // namespace

template <class Operand>
MacArray<Operand>::MacArray(Task& task, const Convolution& conv, const Cbuf& cbuf)
    : conv_(conv),
      input_(conv.y.input * conv.x.input * conv.channels),
      window_(conv.taps() * conv.channels) {
  if (!task.on(cna::CVT_CON0::CVT_BYPASS)) {
    expect_modelled(kIsInteger && conv.image_channels != 0,
                    "the input converter on anything but a packed 8-bit image");
    if (conv.image_channels > 1) task.doubt("the input converter is only proven on one channel");
  } else if (kIsInteger && !task.on(cna::CVT_CON0::DATA_SIGN)) {
    task.doubt("DATA_SIGN is clear while the input converter is bypassed");
  }
  if (conv.image_channels != 0) {
    unpack_image(task, cbuf.input());
  } else {
    unpack_surfaces(cbuf.input());
  }
  unpack_weights(cbuf.weights());
  set_padding(task);
}

template <class Operand>
Operand MacArray<Operand>::element(const std::vector<std::byte>& bytes, int64_t index) {
  if constexpr (kIsInteger) return load<int8_t>(bytes.data(), index);
  return half_to_float(load<uint16_t>(bytes.data(), index));
}

template <class Operand>
void MacArray<Operand>::unpack_image(Task& task, const std::vector<std::byte>& bytes) {
  for (int64_t c = 0; c < conv_.image_channels; ++c) {
    const InputConverter converter = input_converter(task, c);
    for (int64_t pixel = 0; pixel < conv_.y.input * conv_.x.input; ++pixel) {
      const Operand value = element(bytes, pixel * conv_.image_channels + c);
      input_[pixel * conv_.channels + c] =
          converter.enabled ? convert(task, converter, static_cast<int8_t>(value)) : value;
    }
  }
}

template <class Operand>
void MacArray<Operand>::unpack_surfaces(const std::vector<std::byte>& bytes) {
  constexpr int kLanes = lanes_of(kIsInteger ? kInt8 : kFp16);
  int64_t from = 0;
  for (int64_t first = 0; first < conv_.channels; first += kLanes) {
    for (int64_t pixel = 0; pixel < conv_.y.input * conv_.x.input; ++pixel) {
      Operand* atom = &input_[pixel * conv_.channels + first];
      for (int lane = 0; lane < kLanes; ++lane) atom[lane] = element(bytes, from++);
    }
  }
}

// Walks the weights in memory order: kernel group, channel slice, tap, kernel, channel. A last
// group or slice is stored short.
template <class Operand>
void MacArray<Operand>::unpack_weights(const std::vector<std::byte>& bytes) {
  const int64_t size = std::ssize(window_);
  const int64_t slice = conv_.depthwise ? conv_.group() : kSliceChannels;
  const int64_t group = conv_.depthwise ? 1 : conv_.group();
  const int64_t interleaved = kIsInteger ? 1 : group;
  weights_.resize(round_up(conv_.kernels, group) * size);
  int64_t from = 0;
  for (int64_t k0 = 0; k0 < conv_.kernels; k0 += group) {
    for (int64_t c0 = 0; c0 < conv_.weight_channels; c0 += slice) {
      const int64_t stored = std::min(slice, conv_.weight_channels - c0);
      const int64_t used = std::min(stored, conv_.channels - c0);
      for (int64_t tap = 0; tap < conv_.taps(); ++tap) {
        for (int64_t k = k0; k < std::min(k0 + group, conv_.kernels); ++k, from += stored) {
          const int64_t lane = k % interleaved;
          const int64_t to = (k - lane) * size + (tap * conv_.channels + c0) * interleaved + lane;
          for (int64_t c = 0; c < used; ++c)
            weights_[to + c * interleaved] = element(bytes, from + c);
        }
      }
    }
  }
}

template <class Operand>
void MacArray<Operand>::set_padding(Task& task) {
  const uint32_t value = task.whole(cna::PAD_CON1::PAD_VALUE);
  if constexpr (kIsInteger) {
    const auto first = static_cast<int8_t>(value);
    const auto second = static_cast<int8_t>(value >> 8);
    padding_.assign(conv_.channels, first);
    if (!conv_.depthwise || first == second) return;
    for (int64_t c = 1; c < std::min<int64_t>(32, conv_.channels); c += 2) padding_[c] = second;
    // No refusal, since the one published output of a real chip comes from such a task.
    if (conv_.x.is_padded() || conv_.y.is_padded())
      task.doubt("erratum W6: odd depthwise channels are padded with byte 1 of PAD_CON1");
  } else {
    padding_.assign(conv_.channels, half_to_float(static_cast<uint16_t>(value)));
  }
}

template <class Operand>
void MacArray<Operand>::gather_window(int64_t y, int64_t x) {
  const int row_shift = std::countr_zero<uint64_t>(conv_.y.spread);
  const int column_shift = std::countr_zero<uint64_t>(conv_.x.spread);
  Operand* to = window_.data();
  for (int64_t ky = 0; ky < conv_.y.kernel; ++ky) {
    const int64_t row = conv_.y.position(y, ky);
    for (int64_t kx = 0; kx < conv_.x.kernel; ++kx) {
      const int64_t column = conv_.x.position(x, kx);
      if (!conv_.y.holds(row) || !conv_.x.holds(column)) {
        to = std::ranges::copy(padding_, to).out;
      } else if (((row & (conv_.y.spread - 1)) | (column & (conv_.x.spread - 1))) != 0) {
        to = std::fill_n(to, conv_.channels, 0);
      } else {
        const int64_t pixel = (row >> row_shift) * conv_.x.input + (column >> column_shift);
        to = std::copy_n(&input_[pixel * conv_.channels], conv_.channels, to);
      }
    }
  }
}

template <class Operand>
void MacArray<Operand>::multiply_direct(Sum* sums, int32_t* input_sums) const {
  const int64_t size = std::ssize(window_);
  if constexpr (kIsInteger) {
    for (int64_t k = 0; k < conv_.kernels; k += kKernelsAtOnce)
      dot_products(window_.data(), &weights_[k * size], size, sums + k);
    std::fill_n(input_sums, conv_.output_channels,
                std::accumulate(window_.begin(), window_.end(), 0));
  } else {
    for (int64_t k = 0; k < conv_.kernels; k += kFp16Kernels) {
      for (int64_t c = 0; c < conv_.channels; c += kSliceChannels) {
        for (int64_t at = c; at < size; at += conv_.channels) {
          add_run(&window_[at], &weights_[k * size + at * kFp16Kernels],
                  std::min(kSliceChannels, conv_.channels - c), sums + k);
        }
      }
    }
  }
}

template <class Operand>
void MacArray<Operand>::multiply_depthwise(Sum* sums, int32_t* input_sums) const {
  const int64_t channels = conv_.channels;
  for (int64_t at = 0; at < std::ssize(window_); at += channels) {
    for (int64_t c = 0; c < channels; ++c) {
      sums[c] += static_cast<Sum>(window_[at + c] * weights_[at + c]);
      if constexpr (kIsInteger) input_sums[c] += window_[at + c];
    }
  }
}

template <class Operand>
void MacArray<Operand>::compute_row(int64_t y, int64_t pitch, std::span<Sum> sums,
                                    std::span<int32_t> input_sums) {
  std::ranges::fill(sums, 0);
  std::ranges::fill(input_sums, 0);
  for (int64_t x = 0; x < conv_.x.output; ++x) {
    gather_window(y, x);
    if (conv_.depthwise) {
      multiply_depthwise(&sums[x * pitch], &input_sums[x * pitch]);
    } else {
      multiply_direct(&sums[x * pitch], &input_sums[x * pitch]);
    }
  }
}

template class MacArray<int16_t>;
template class MacArray<double>;

}  // namespace knap::rk3588::sim
