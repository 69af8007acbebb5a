#include "runtime/npu/weight_order.h"

#include <cstring>

#include "runtime/core/error.h"

namespace knap::npu {

void pack_kernels(const View& weights, const PackedShape& padded, int64_t group,
                  std::byte* packed) {
  constexpr int64_t kSlice = 32;
  const Shape& shape = weights.shape;
  const int64_t row_shift = padded.rows - shape[2];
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

void require_int8_form(fb::NpuWeights form, const TensorType& weights) {
  require(weights.type == Type::I8 && weights.shape.rank() == 4 &&
              (form == fb::NpuWeights::Direct ||
               (form == fb::NpuWeights::Depthwise && weights.shape[1] == 1)),
          "its NPU weight form does not fit its weights");
}

}  // namespace knap::npu
