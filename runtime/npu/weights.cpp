#include "runtime/npu/weights.h"

#include <cstring>

#include "runtime/core/error.h"

namespace knap::npu {
namespace {

constexpr int64_t kSlice = 32;  // input channels stored together
constexpr int64_t kMaxStride = 7;

}  // namespace

int64_t WeightLayout::group_size(Type type, bool depthwise) {
  return int64_t{lanes_of(type)} * (depthwise ? 4 : 2);
}

WeightLayout::WeightLayout(fb::NpuWeights form, const TensorType& weights, const fb::ConvT& conv)
    : weights_(weights),
      group_(group_size(weights.type, form == fb::NpuWeights::Depthwise)),
      row_shift_(form == fb::NpuWeights::RowPairs ? conv.strides.at(0) : 0) {
  const Shape& shape = weights.shape;
  require(
      (weights.type == Type::I8 || weights.type == Type::F16) && shape.rank() == 4 &&
          (form == fb::NpuWeights::Direct || (form == fb::NpuWeights::Depthwise && shape[1] == 1) ||
           (form == fb::NpuWeights::RowPairs && shape[0] <= group_ / 2 &&
            row_shift_ <= kMaxStride)),
      "its NPU weight form does not fit its weights");
  kernels_ = round_up(shape[0], group_);
  rows_ = shape[2] + row_shift_;
  const int64_t lanes = lanes_of(weights.type);
  const int64_t atoms = ceil_div(shape[1], lanes);
  channels_ = form == fb::NpuWeights::Depthwise
                  ? 1
                  : lanes * (weights.type == Type::F16 && atoms % 4 == 3 ? atoms + 1 : atoms);
}

int64_t WeightLayout::bytes() const {
  return kernels_ * channels_ * rows_ * weights_.shape[3] * element_bytes(weights_.type);
}

int64_t WeightLayout::index(int64_t kernel, int64_t channel, int64_t row, int64_t column) const {
  const int64_t taps = rows_ * weights_.shape[3];
  const int64_t slice_start = channel / kSlice * kSlice;
  const int64_t slice_channels = std::min(kSlice, channels_ - slice_start);
  return (kernel / group_ * channels_ + slice_start) * taps * group_ +
         ((row * weights_.shape[3] + column) * group_ + kernel % group_) * slice_channels +
         channel % kSlice;
}

void WeightLayout::pack(const std::byte* weights, std::byte* packed) const {
  const Shape& shape = weights_.shape;
  const int64_t size = element_bytes(weights_.type);
  for (int64_t kernel = 0; kernel < shape[0]; ++kernel) {
    for (int64_t channel = 0; channel < shape[1]; ++channel) {
      for (int64_t row = 0; row < shape[2]; ++row) {
        for (int64_t column = 0; column < shape[3]; ++column, weights += size) {
          std::memcpy(packed + index(kernel, channel, row, column) * size, weights, size);
          if (row_shift_ == 0) continue;
          std::memcpy(packed + index(kernel + group_ / 2, channel, row + row_shift_, column) * size,
                      weights, size);
        }
      }
    }
  }
}

}  // namespace knap::npu
