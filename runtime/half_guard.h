// Watches a run's FP16 tensors, so that leaving FP16's range never passes unseen.
#pragma once

#include "runtime/program.h"

namespace knap {

// Refuses a plan that could not run with its FP16 tensors as FP32.
void check_widening(const fb::PlanT& plan);

// Whether the step changes a tensor from or to FP16, and so finds its peak in passing.
bool converts_halves(const fb::PlanT& plan, const fb::StepT& step);

class HalfGuard {
 public:
  enum class Verdict {
    kFits,
    kTooLarge,
    kTooSmall,
    kUnproven,  // the tensors that this one covers might have overflowed
  };

  explicit HalfGuard(const Program& program);

  // Whether a wide run holds the tensor as FP32.
  bool can_widen(uint32_t tensor) const { return is_on_ && plan_->tensors[tensor]->widens; }
  bool has_halves(size_t step) const;
  bool wants_findings(size_t step) const;
  // Whether judge() reads the step's result.
  bool looks_at(size_t step) const { return is_on_ && looks_[step]; }
  // The steps whose result a later one on the NPU would overwrite before the CPU has seen it.
  std::vector<size_t> pauses() const;

  // After each step of a run that is not wide.
  Verdict judge(size_t step, const Call& call, const Findings& findings) const;
  // After each step of one that is. Fails where even FP32 tensors give a wrong result.
  void check_wide(size_t step, const Call& call) const;

  // After kUnproven.
  void look_at_those_covered_by(size_t step);
  void look_at_none() { is_on_ = false; }

 private:
  const Program* program_;
  const fb::PlanT* plan_;
  std::vector<bool> looks_;  // by step
  bool is_on_ = true;
};

}  // namespace knap
