#pragma once

#include "runtime/core/buffer.h"
#include "runtime/ops/op.h"

namespace knap {

// A 3x3 depthwise convolution in FP32, a row at a time and without staging.
class Depthwise {
 public:
  static bool suits(const fb::ConvT& op, const Setup& setup);

  Depthwise(const fb::ConvT& op, const Setup& setup);

  void run(const Call& call, const kernels::Activation& activation) const;

 private:
  const fb::ConvT& op_;
  Buffer weights_;  // for each block, as in kernels::DepthwiseRow
  Buffer zeros_;    // one row
};

}  // namespace knap
