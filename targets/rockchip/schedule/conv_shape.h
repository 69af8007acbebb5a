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
};

struct ConvLimit {
  const char* sentence;  // for a layer that breaks it
  bool (*holds)(const ConvShape& c);
};

}  // namespace knap::rockchip
