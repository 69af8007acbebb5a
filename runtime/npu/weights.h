// A convolution's weights in the order that the NPU reads them.
#pragma once

#include "runtime/core/tensor.h"

namespace knap::npu {

class WeightLayout {
 public:
  // `weights` is OIHW, I8 or F16. Refuses a form that does not fit them.
  WeightLayout(fb::NpuWeights form, const TensorType& weights, const fb::ConvT& conv);

  // Output channels come in whole groups of this many, all of which the NPU writes.
  static int64_t group_size(Type type, bool depthwise);

  int64_t kernels() const { return kernels_; }
  int64_t channels() const { return channels_; }
  int64_t rows() const { return rows_; }
  int64_t bytes() const;
  // Into zeroed memory.
  void pack(const std::byte* weights, std::byte* packed) const;

 private:
  int64_t index(int64_t kernel, int64_t channel, int64_t row, int64_t column) const;

  TensorType weights_;
  int64_t group_;
  int64_t row_shift_;  // between the two halves of a row pair
  // As padded.
  int64_t kernels_, channels_, rows_;
};

}  // namespace knap::npu
