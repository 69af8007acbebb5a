#pragma once

#include "runtime/core/buffer.h"
#include "runtime/ops/op.h"

namespace knap {

// Whether a layer's shapes are those for which Winograd is quicker.
bool pays_in_patches(const fb::ConvT& op, const Setup& setup);

// The start of a worker's scratch memory: which batch is transformed after it.
struct alignas(kAlignment) StagedPatches {
  int64_t batch = -1;
};

// A dense 3x3 convolution in FP32 with a quarter of the multiplies (runtime/kernels/winograd.h).
//
// A worker transforms a batch of patches into its scratch memory. Each of a patch's 36 points is
// then a pointwise convolution on the usual tile, and a second transform gives the outputs.
class Winograd {
 public:
  static bool suits(const fb::ConvT& op, const Setup& setup);

  Winograd(const fb::ConvT& op, const Setup& setup);

  int64_t scratch_bytes() const;
  void run(const Call& call, const kernels::Epilogue& epilogue) const;

 private:
  void pack(const View& weights);
  // In floats, between the points of this many channel blocks.
  int64_t point_step(int64_t blocks) const;

  const fb::ConvT& op_;
  const kernels::ConvKernel& kernel_;
  int64_t in_channels_, in_blocks_, out_blocks_;
  int64_t per_row_, patches_, batch_;
  std::vector<int32_t> pixels_, steps_;
  Buffer weights_;  // [panel][point][input channel][output channel]
  Buffer bias_, no_bias_;
};

}  // namespace knap
