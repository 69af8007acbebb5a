// Watches a run's FP16 tensors, so that leaving FP16's range never passes unseen.
#pragma once

#include "runtime/half_limits.h"

namespace knap {

class HalfGuard {
 public:
  enum class Verdict {
    kFits,
    kTooLarge,
    kTooSmall,
    kUnproven,  // the tensors that are not looked at might have overflowed
  };

  explicit HalfGuard(const Program& program)
      : plan_(program.plan()), limits_(find_half_limits(program)) {}

  // Whether a wide run holds the tensor as FP32.
  bool can_widen(uint32_t tensor) const { return limits_[tensor].can_widen; }
  bool has_halves(size_t step) const;
  // Whether the step is a conversion that finds a peak in passing.
  bool wants_findings(size_t step) const { return half_cast_by(step).has_value(); }
  // Whether judge() reads the step's result.
  bool looks_at(size_t step) const;
  // Whether a later step of the same job could overwrite that before the CPU has seen it.
  bool needs_pause_after(size_t step) const;

  // After each step of a run that is not wide.
  Verdict judge(size_t step, const Call& call, const Findings& findings) const;
  // After each step of one that is. Fails where even FP32 tensors give a wrong result.
  void check_wide(size_t step, const Call& call) const;

  void look_at_all() { looks_at_all_ = true; }
  void look_at_none() { limits_.assign(limits_.size(), {}); }

 private:
  std::optional<uint32_t> half_cast_by(size_t step) const;
  const HalfLimits& result_of(size_t step) const { return limits_[plan_.steps[step]->outputs[0]]; }

  const fb::PlanT& plan_;
  std::vector<HalfLimits> limits_;  // by tensor
  bool looks_at_all_ = false;
};

}  // namespace knap
