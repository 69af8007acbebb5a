// A 1x1 convolution whose small weights and operands are part of a layer's data.
#pragma once

#include "targets/rockchip/chip.h"

namespace knap::rockchip {

class Pointwise {
 public:
  // Over the map of `shape`. For a depthwise one, `kernels` is `channels`.
  Pointwise(const Chip& chip, const Shape& shape, int64_t channels, int64_t kernels, bool depthwise,
            bool has_residual = false);

  const npu::PackedShape& packed() const { return packed_; }
  int64_t task_count() const { return std::ssize(tiles_of(chip_, pass_.problem)); }
  float microseconds() const { return chip_.costs.convolution(pass_.problem, false); }

  // Kernel k gets weights[i] for channel k + i * kernels. All kernels have this bias and
  // multiplier.
  void store(std::initializer_list<int8_t> weights, int32_t bias, int16_t multiplier,
             fb::NpuCodeT& code);
  // After store(). The stages' scaling is ignored.
  void add_tasks(Address input, Address output, Stages stages, fb::NpuCodeT& code) const;

 private:
  const Chip& chip_;
  fb::NpuWeights form_;
  TensorType weights_;
  fb::ConvT op_;
  npu::PackedShape packed_;
  ConvPass pass_{};
};

}  // namespace knap::rockchip
