// The NPU's limits on a convolution, and what follows from its channel groups.
#pragma once

#include <optional>
#include <string>

#include "targets/rk3588/encoder/layer.h"

namespace knap::rk3588 {

struct ConvShape {
  const fb::ConvT& op;
  TensorType in, weights, out;
  bool proven_only;

  bool depthwise() const;
  int64_t extent(int axis) const;
};

// With or without an upper limit: the one activation that needs no LUT.
inline bool is_relu(const fb::Function& function) {
  return function.kind() == fb::UnaryKind::Clip && function.alpha() == 0 && function.beta() > 0;
}

// The sentence of the first limit that the layer breaks.
std::optional<std::string> broken_limit(const ConvShape& conv);

// Kernels come in groups of 32. A layer with half as many computes two output rows at once.
fb::NpuWeights weight_form(const ConvShape& conv);

// The NPU writes this many channels, and reads as many of a residual or a depthwise input.
int64_t programmed_channels(const ConvShape& conv);

}  // namespace knap::rk3588
