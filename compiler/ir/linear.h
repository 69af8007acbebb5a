// Convolutions made from real weights, in the type of their input.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::ir {

struct Filters {
  Shape shape;  // OIHW
  std::span<const float> weights, bias;
};

// With strides and dilations of 1, and no padding.
fb::ConvT plain_conv(int64_t groups = 1);

// On an INT8 `x` the weights are rounded, and the result has the scales `to`.
ValueId linear_layer(Graph& graph, ValueId x, fb::ConvT op, const Filters& filters,
                     const Quant& to = {});

// x * gain + offset, with one of each for every channel.
ValueId channel_line(Graph& graph, ValueId x, std::span<const float> gains,
                     std::span<const float> offsets, const Quant& to = {});
// A layer that changes nothing, for work that the NPU does only behind a convolution.
ValueId identity_layer(Graph& graph, ValueId x);

}  // namespace knap::ir
