// What a chip's limits on a convolution look at.
#pragma once

#include "runtime/ops/conv_driver.h"
#include "runtime/ops/window.h"

namespace knap::rockchip {

struct ConvShape {
  const fb::ConvT& op;
  TensorType in, weights, out;

  bool depthwise() const { return is_depthwise(op, weights.shape); }
  int64_t extent(int axis) const {
    return window_extent(weights.shape[axis + 2], op.dilations[axis]);
  }
  int64_t longest_side() const { return std::max(weights.shape[2], weights.shape[3]); }
  int64_t longest_stride() const { return std::ranges::max(op.strides); }
};

struct ConvLimit {
  const char* sentence;  // for a layer that breaks it
  bool (*holds)(const ConvShape& c);
};

// Limits that all chips have.
inline constexpr ConvLimit kGroupsOnBlocks{
    "the NPU takes only groups that start on its blocks of channels", [](const ConvShape& c) {
      const int64_t lanes = lanes_of(c.in.type);
      return c.op.groups == 1 || c.depthwise() ||
             (c.weights.shape[1] % lanes == 0 &&
              c.weights.shape[0] % (2 * lanes * c.op.groups) == 0);
    }};
inline constexpr ConvLimit kPaddingBelowKernel{
    "the NPU pads by at most 15, and by less than the kernel's size", [](const ConvShape& c) {
      const std::vector<int64_t>& pads = c.op.pads;
      return std::ranges::max(pads) <= 15 && std::max(pads[0], pads[2]) < c.extent(0) &&
             std::max(pads[1], pads[3]) < c.extent(1);
    }};
inline constexpr ConvLimit kNoSharedGroups{
    "groups that share a tensor are not proven on silicon",
    [](const ConvShape& c) { return c.op.groups == 1 || c.depthwise(); }};
inline constexpr ConvLimit kNoDilation{
    "no way to dilate is known on this NPU",
    [](const ConvShape& c) { return std::ranges::max(c.op.dilations) == 1; }};
inline constexpr ConvLimit kKernelsUpTo7{"kernels above 7x7 were not tried on this NPU",
                                         [](const ConvShape& c) { return c.longest_side() <= 7; }};

}  // namespace knap::rockchip
