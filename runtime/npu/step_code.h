// A step's NPU code, checked against the step's tensors.
#pragma once

#include <span>

#include "runtime/npu/device.h"

namespace knap::npu {

class StepCode {
 public:
  // Refuses code that could touch anything but the arena and its own weights and data.
  // `views` has one for each of the plan's tensors. All must outlive this.
  StepCode(const Chip& chip, const fb::PlanT& plan, const fb::StepT& step,
           std::span<const View> views);

  const fb::NpuCodeT& code() const { return *step_.npu; }
  const std::vector<Reach>& reach() const { return reach_; }
  bool pools() const;
  // Of an Input or Output base.
  int64_t arena_offset(fb::NpuBase base, uint16_t operand) const;
  Range arena_range(const Reach& reach) const;
  int64_t weight_bytes() const { return weight_bytes_; }
  // Into zeroed memory.
  void pack_weights(std::byte* packed) const;

 private:
  void check_operands(std::span<const View> views);
  void check_shares() const;
  void check_inside(const Reach& reach) const;

  const Chip& chip_;
  const fb::PlanT& plan_;
  const fb::StepT& step_;
  std::vector<Reach> reach_;
  View weights_;
  int64_t weight_bytes_ = 0;
};

constexpr bool in_arena(fb::NpuBase base) {
  return base == fb::NpuBase::Input || base == fb::NpuBase::Output;
}

}  // namespace knap::npu
