// A convolution's weights in the order that the NPU reads them.
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/npu/chips/rk3588/chip.h"

namespace knap::rk3588 {
namespace {

constexpr int64_t kSlice = 32;  // input channels stored together
constexpr int64_t kMaxRowShift = 7;

// Output channels come in whole groups of this many, all of which the NPU writes.
int64_t group_of(fb::NpuWeights form, Type type) {
  return int64_t{lanes_of(type)} * (form == fb::NpuWeights::Depthwise ? 4 : 2);
}

// Between the two halves of a row pair.
int64_t row_shift_of(fb::NpuWeights form, const fb::ConvT& conv) {
  return form == fb::NpuWeights::RowPairs ? conv.strides.at(0) : 0;
}

}  // namespace

npu::PackedShape packed_shape(fb::NpuWeights form, const TensorType& weights,
                              const fb::ConvT& conv) {
  const Shape& shape = weights.shape;
  const int64_t group = group_of(form, weights.type);
  const int64_t row_shift = row_shift_of(form, conv);
  require(
      (weights.type == Type::I8 || weights.type == Type::F16) && shape.rank() == 4 &&
          (form == fb::NpuWeights::Direct || (form == fb::NpuWeights::Depthwise && shape[1] == 1) ||
           (form == fb::NpuWeights::RowPairs && shape[0] <= group / 2 &&
            row_shift <= kMaxRowShift)),
      "its NPU weight form does not fit its weights");
  const int64_t lanes = lanes_of(weights.type);
  const int64_t atoms = ceil_div(shape[1], lanes);
  const int64_t channels =
      form == fb::NpuWeights::Depthwise
          ? 1
          : lanes * (weights.type == Type::F16 && atoms % 4 == 3 ? atoms + 1 : atoms);
  const int64_t kernels = round_up(shape[0], group), rows = shape[2] + row_shift;
  return {kernels, channels, rows,
          kernels * channels * rows * shape[3] * element_bytes(weights.type)};
}

void pack_weights(fb::NpuWeights form, const View& weights, const fb::ConvT& conv,
                  std::byte* packed) {
  const Shape& shape = weights.shape;
  const npu::PackedShape padded = packed_shape(form, weights, conv);
  const int64_t group = group_of(form, weights.type);
  const int64_t row_shift = row_shift_of(form, conv);
  const int64_t size = element_bytes(weights.type);
  const auto place = [&](int64_t kernel, int64_t channel, int64_t row, int64_t column) {
    const int64_t slice_start = channel / kSlice * kSlice;
    const int64_t slice_channels = std::min(kSlice, padded.channels - slice_start);
    return packed + size * ((kernel / group * padded.channels + slice_start) * padded.rows *
                                shape[3] * group +
                            ((row * shape[3] + column) * group + kernel % group) * slice_channels +
                            channel % kSlice);
  };
  const std::byte* next = weights.data;
  for (int64_t kernel = 0; kernel < shape[0]; ++kernel) {
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      for (int64_t row = 0; row < shape[2]; ++row) {
        for (int64_t column = 0; column < shape[3]; ++column, next += size) {
          std::memcpy(place(kernel, channel, row, column), next, size);
          if (row_shift > 0)
            std::memcpy(place(kernel + group / 2, channel, row + row_shift, column), next, size);
        }
      }
    }
  }
}

}  // namespace knap::rk3588
