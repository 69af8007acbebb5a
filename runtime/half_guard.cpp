#include "runtime/half_guard.h"

#include <cmath>

#include "runtime/core/half.h"
#include "runtime/ops/peaks.h"

namespace knap {

// The FP16 side of a conversion.
std::optional<uint32_t> HalfGuard::half_cast_by(size_t step) const {
  const fb::StepT& cast = *plan_.steps[step];
  if (cast.op.type != fb::Op::Cast) return std::nullopt;
  for (const uint32_t tensor : {cast.inputs[0], cast.outputs[0]}) {
    if (can_widen(tensor)) return tensor;
  }
  return std::nullopt;
}

bool HalfGuard::has_halves(size_t step) const {
  return can_widen(plan_.steps[step]->inputs[0]) || result_of(step).can_widen;
}

bool HalfGuard::looks_at(size_t step) const {
  const HalfLimits& limits = result_of(step);
  return limits.can_widen && limits.read_as_halves && (limits.is_checkpoint || looks_at_all_);
}

bool HalfGuard::needs_pause_after(size_t step) const {
  return looks_at(step) && !result_of(step).read_by_cpu;
}

HalfGuard::Verdict HalfGuard::judge(size_t step, const Call& call, const Findings& findings) const {
  const std::optional<uint32_t> cast = half_cast_by(step);
  if (!cast && !looks_at(step)) return Verdict::kFits;
  const HalfLimits& limits = cast ? limits_[*cast] : result_of(step);
  const float peak =
      half_to_float(cast ? findings.half_peak.load() : half_peak(call.out[0], call.pool));
  if (!std::isfinite(peak)) return Verdict::kTooLarge;
  if (peak > 0 && peak < limits.floor) return Verdict::kTooSmall;
  return peak <= limits.ceiling || looks_at_all_ ? Verdict::kFits : Verdict::kUnproven;
}

void HalfGuard::check_wide(size_t step, const Call& call) const {
  const fb::ConvT* conv = plan_.steps[step]->op.AsConv();
  if (conv == nullptr || !result_of(step).can_widen || !has_lost_weights(call, conv->groups))
    return;
  fail(KNAP_ERROR_INPUT, describe(*plan_.steps[step]),
       ": its input overflows FP16, and its weights were too small to be stored for one; compile "
       "with --calibration on inputs like this one, or with --precision fp32");
}

}  // namespace knap
