#pragma once

#include "runtime/core/buffer.h"
#include "runtime/ops/op.h"

namespace knap {

// Winograd for INT8, with the bytes of the direct sums (runtime/kernels/winograd.h). Its weights
// take eight times their memory.
class WinogradInt8 {
 public:
  static bool suits(const fb::ConvT& op, const Setup& setup);

  WinogradInt8(const fb::ConvT& op, const Setup& setup);

  int64_t scratch_bytes() const;
  void run(const Call& call, const kernels::Epilogue& epilogue, const float* scales) const;

 private:
  void pack(const View& weights);
  int64_t point_weights() const;  // of one block of outputs
  int64_t input_step() const;     // in bytes, between points

  const fb::ConvT& op_;
  int64_t depth_;  // of the tile
  int64_t in_channels_, in_blocks_, out_blocks_;
  int64_t per_row_, patches_;
  std::vector<int32_t> pixels_, steps_;
  Buffer weights_;  // [output block][point][step][output channel][depth]
  Buffer bias_;
};

}  // namespace knap
