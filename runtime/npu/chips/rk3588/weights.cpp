// A convolution's weights in the order that the NPU reads them.
#include "runtime/core/error.h"
#include "runtime/npu/chips/rk3588/chip.h"
#include "runtime/npu/weight_order.h"

namespace knap::rk3588 {
namespace {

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
  npu::pack_kernels(weights, packed_shape(form, weights, conv), group_of(form, weights.type),
                    packed);
}

}  // namespace knap::rk3588
