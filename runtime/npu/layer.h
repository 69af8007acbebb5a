// A step's NPU code, checked against the step's tensors.
#pragma once

#include <optional>
#include <span>

#include "runtime/npu/reach.h"
#include "runtime/npu/weights.h"

namespace knap::npu {

class Layer {
 public:
  // Refuses code that could touch anything but the arena and its own weights and data.
  // `views` has one for each of the model's tensors. All three must outlive the layer.
  Layer(const fb::ModelT& model, const fb::StepT& step, std::span<const View> views);

  const fb::NpuCodeT& code() const { return *step_.npu; }
  const std::vector<Reach>& reach() const { return reach_; }
  bool pools() const;
  // Of an Input or Output base.
  int64_t arena_offset(fb::NpuBase base, uint16_t operand) const;
  int64_t weight_bytes() const { return layout_ ? layout_->bytes() : 0; }
  // Into zeroed memory.
  void pack_weights(std::byte* packed) const;

 private:
  void check_operands(std::span<const View> views);
  void check_inside(const Reach& reach) const;

  const fb::ModelT& model_;
  const fb::StepT& step_;
  std::vector<Reach> reach_;
  std::optional<WeightLayout> layout_;
  const std::byte* weights_ = nullptr;
};

constexpr bool in_arena(fb::NpuBase base) {
  return base == fb::NpuBase::Input || base == fb::NpuBase::Output;
}

}  // namespace knap::npu
