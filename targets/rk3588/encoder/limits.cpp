#include "targets/rk3588/encoder/limits.h"

#include "runtime/npu/weights.h"
#include "runtime/ops/conv_driver.h"
#include "runtime/ops/window.h"

namespace knap::rk3588 {
namespace {

struct Limit {
  const char* sentence;
  bool (*holds)(const ConvShape& c);
};

int64_t largest(const std::vector<int64_t>& values) { return std::ranges::max(values); }
int64_t longest_side(const ConvShape& c) {
  return std::max(c.weights.shape[2], c.weights.shape[3]);
}
bool is_int8(const ConvShape& c) { return c.in.type == Type::I8; }

constexpr Limit kLimits[] = {
    {"the NPU computes in INT8 and FP16 only",
     [](const ConvShape& c) { return is_int8(c) || c.in.type == Type::F16; }},
    {"the NPU has no grouped convolution other than depthwise with one filter for each channel",
     [](const ConvShape& c) { return c.op.groups == 1 || c.depthwise(); }},
    {"the NPU takes strides up to 7",
     [](const ConvShape& c) { return largest(c.op.strides) <= 7; }},
    {"the NPU takes kernels up to 31x31", [](const ConvShape& c) { return longest_side(c) <= 31; }},
    {"the NPU takes dilations up to 32",
     [](const ConvShape& c) { return largest(c.op.dilations) <= 32; }},
    {"the NPU pads by at most 15, and by less than the kernel's size",
     [](const ConvShape& c) {
       const std::vector<int64_t>& pads = c.op.pads;
       return largest(pads) <= 15 && std::max(pads[0], pads[2]) < c.extent(0) &&
              std::max(pads[1], pads[3]) < c.extent(1);
     }},
    {"the NPU takes up to 4096 input channels",
     [](const ConvShape& c) { return c.weights.shape[1] <= 4096; }},
    {"FP16 kernels of 7x7 and more hang the NPU above 64 input channels",
     [](const ConvShape& c) { return is_int8(c) || longest_side(c) < 7 || c.in.shape[1] <= 64; }},
    {"strides above 2 are not proven on silicon",
     [](const ConvShape& c) { return !c.proven_only || largest(c.op.strides) <= 2; }},
    {"kernels above 3x3 in INT8 and 11x11 in FP16 are not proven on silicon",
     [](const ConvShape& c) { return !c.proven_only || longest_side(c) <= (is_int8(c) ? 3 : 11); }},
    {"dilation in INT8 is not proven on silicon",
     [](const ConvShape& c) {
       return !c.proven_only || !is_int8(c) || largest(c.op.dilations) == 1;
     }},
    {"a depthwise FP16 layer with a bias is not proven on silicon",
     [](const ConvShape& c) { return !c.proven_only || is_int8(c) || !c.depthwise(); }},
};

}  // namespace

bool ConvShape::depthwise() const { return is_depthwise(op, weights.shape); }

int64_t ConvShape::extent(int axis) const {
  return window_extent(weights.shape[axis + 2], op.dilations[axis]);
}

std::optional<std::string> broken_limit(const ConvShape& conv) {
  for (const Limit& limit : kLimits) {
    if (!limit.holds(conv)) return limit.sentence;
  }
  return std::nullopt;
}

fb::NpuWeights weight_form(const ConvShape& conv) {
  if (conv.depthwise()) return fb::NpuWeights::Depthwise;
  const int64_t stride = conv.op.strides[0];
  // The taller kernel stays within the sizes and strides that are known to be used.
  const bool pairs = is_int8(conv) && !conv.proven_only && conv.out.shape[1] <= kLanes &&
                     conv.out.shape[2] % 2 == 0 && conv.op.residual == fb::Residual::None &&
                     conv.op.dilations[0] == 1 && stride <= 2 && stride <= conv.extent(0) &&
                     conv.extent(0) + stride <= 5;
  return pairs ? fb::NpuWeights::RowPairs : fb::NpuWeights::Direct;
}

int64_t programmed_channels(const ConvShape& conv) {
  if (weight_form(conv) == fb::NpuWeights::RowPairs) return kLanes;
  return round_up(conv.out.shape[1], npu::WeightLayout::group_size(conv.in.type, conv.depthwise()));
}

}  // namespace knap::rk3588
