#include "runtime/ops/depthwise.h"

#include "runtime/core/half.h"
#include "runtime/ops/conv_driver.h"
#include "runtime/ops/strided.h"

namespace knap {
namespace {

constexpr int64_t kFilterTaps = 9;
constexpr int64_t kBlockWeights = (kFilterTaps + 1) * kLanes;

}  // namespace

bool Depthwise::suits(const fb::ConvT& op, const Setup& setup) {
  const View& weights = setup.in[1];
  return setup.in[0].type == Type::F32 && setup.in[0].lanes == kLanes &&
         is_depthwise(op, weights.shape) && weights.shape[2] == 3 && weights.shape[3] == 3 &&
         op.dilations[0] == 1 && op.dilations[1] == 1 && op.strides[1] <= 2 &&
         op.residual == fb::Residual::None && weights.data != nullptr &&
         setup.in[2].data != nullptr;
}

Depthwise::Depthwise(const fb::ConvT& op, const Setup& setup)
    : op_(op),
      weights_(ceil_div(op.groups, kLanes) * kBlockWeights * int64_t{sizeof(float)}),
      zeros_(setup.in[0].shape[3] * kLanes * int64_t{sizeof(float)}) {
  const View& weights = setup.in[1];
  for (int64_t channel = 0; channel < op.groups; ++channel) {
    float* packed = weights_.as<float>() + channel / kLanes * kBlockWeights + channel % kLanes;
    for (int64_t at = channel * kFilterTaps; at < (channel + 1) * kFilterTaps;
         ++at, packed += kLanes) {
      *packed = weights.type == Type::F16 ? half_to_float(weights.as<uint16_t>()[at])
                                          : weights.as<float>()[at];
    }
    *packed = setup.in[2].as<float>()[channel];
  }
}

void Depthwise::run(const Call& call, const kernels::Activation& activation) const {
  const View& in = call.in[0];
  const View& out = call.out[0];
  const int64_t blocks = ceil_div(op_.groups, kLanes);
  const int64_t in_rows = in.shape[2], out_rows = out.shape[2];
  const auto run_rows = [&](int64_t first, int64_t end, int) {
    kernels::DepthwiseRow row{.in_pixels = static_cast<int>(in.shape[3]),
                              .out_pixels = static_cast<int>(out.shape[3]),
                              .pad = static_cast<int>(op_.pads[1]),
                              .stride = static_cast<int>(op_.strides[1]),
                              .activation = activation};
    while (first < end) {
      const int64_t image = first / out_rows / blocks, block = first / out_rows % blocks;
      const float* source = in.as<float>() + image * in.strides[0] + block * in.strides[1];
      float* target = out.as<float>() + image * out.strides[0] + block * out.strides[1];
      row.weights = weights_.as<float>() + block * kBlockWeights;
      for (int64_t y = first % out_rows; y < out_rows && first < end; ++y, ++first) {
        int64_t from = y * op_.strides[0] - op_.pads[0];
        for (const float*& line : row.in) {
          line = from >= 0 && from < in_rows ? source + from * row.in_pixels * kLanes
                                             : zeros_.as<float>();
          ++from;
        }
        row.out = target + y * row.out_pixels * kLanes;
        call.kernels.depthwise_row(row);
      }
    }
  };
  for_ranges(call.pool, out.shape[0] * blocks * out_rows, out.shape[3] * kLanes, run_rows);
}

}  // namespace knap
