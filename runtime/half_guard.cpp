#include "runtime/half_guard.h"

#include <cmath>
#include <map>

#include "runtime/core/half.h"
#include "runtime/ops/peaks.h"

namespace knap {
namespace {

// For an FP16 layer that has run on FP32 tensors: whether its input is so huge that weights which
// FP16 rounded to almost nothing would have counted.
bool has_lost_weights(const Call& layer, int64_t groups) {
  const float peak = finite_peak(layer.in[0], layer.pool);
  // A lost weight is up to 2^-25, so this leaves about a thousandth of the result in doubt.
  if (peak <= kLargestHalf || peak <= 0x1p15F * finite_peak(layer.out[0], layer.pool)) return false;
  const View& weights = layer.in[1];
  const int64_t group_out = weights.shape[0] / groups, taps = weights.shape.count(2, 4);
  for (int64_t c = 0; c < layer.in[0].shape[1]; ++c) {
    uint32_t exponents = 0;
    for (int64_t k = c / weights.shape[1] * group_out, end = k + group_out; k < end; ++k) {
      const uint16_t* slice =
          weights.as<uint16_t>() + (k * weights.shape[1] + c % weights.shape[1]) * taps;
      for (int64_t tap = 0; tap < taps; ++tap) exponents |= slice[tap] & 0x7c00U;
    }
    if (exponents == 0) return true;
  }
  return false;
}

// Bytes of the arena, as stretches that do not touch.
class RangeSet {
 public:
  bool overlaps(npu::Range range) const {
    const auto next = begins_.upper_bound(range.begin);
    return next != begins_.end() && next->second < range.end;
  }

  void add(npu::Range range) {
    for (auto next = begins_.lower_bound(range.begin);
         next != begins_.end() && next->second <= range.end; next = begins_.erase(next))
      range = {std::min(range.begin, next->second), std::max(range.end, next->first)};
    begins_[range.end] = range.begin;
  }

 private:
  std::map<size_t, size_t> begins_;  // by end
};

bool can_run_wide(const fb::PlanT& plan, const fb::StepT& step) {
  using enum fb::Op;
  constexpr std::array kKinds{Conv,  Binary,      Concat,  Slice,    Pool,         Remap,
                              Image, Interpolate, Softmax, Relayout, DepthToSpace, PackedProduct};
  const auto widens = [&](uint32_t tensor) { return plan.tensors[tensor]->widens; };
  if (std::ranges::none_of(step.inputs, widens) && std::ranges::none_of(step.outputs, widens))
    return step.watch == nullptr;
  if (step.op.type == Cast || converts_halves(plan, step)) return true;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    const bool is_parameter = step.op.type == Image || (step.op.type == Conv && i > 0 && i < 3);
    if (widens(step.inputs[i]) == is_parameter) return false;
  }
  return std::ranges::count(kKinds, step.op.type) > 0 && widens(step.outputs[0]) &&
         (step.watch == nullptr || plan.tensors[step.outputs[0]]->lanes != 0);
}

}  // namespace

void check_widening(const fb::PlanT& plan) {
  for (const auto& tensor : plan.tensors) {
    require(!tensor->widens || (tensor->type == Type::F16 && tensor->space == fb::Space::Arena &&
                                tensor->lanes != kPlanar),
            "a tensor that is no FP16 working memory is marked as such");
  }
  for (const auto& step : plan.steps) {
    const auto has_blocked_halves = [&](uint32_t covered) {
      if (covered >= plan.steps.size()) return false;
      const fb::TensorT& result = *plan.tensors[plan.steps[covered]->outputs[0]];
      return result.widens && result.lanes != 0;
    };
    require(can_run_wide(plan, *step) &&
                (!step->watch || std::ranges::all_of(step->watch->covers, has_blocked_halves)),
            describe(*step), ": what it watches of FP16's range is malformed");
  }
}

bool converts_halves(const fb::PlanT& plan, const fb::StepT& step) {
  if (step.op.type != fb::Op::Cast && step.op.type != fb::Op::Relayout) return false;
  const fb::TensorT& from = *plan.tensors[step.inputs[0]];
  const fb::TensorT& to = *plan.tensors[step.outputs[0]];
  return step.op.type == fb::Op::Cast
             ? from.widens || to.widens
             : (from.widens && to.type == Type::F32) || (to.widens && from.type == Type::F32);
}

HalfGuard::HalfGuard(const Program& program) : program_(&program), plan_(&program.plan()) {
  for (const auto& step : plan_->steps)
    looks_.push_back(step->watch != nullptr && !converts_halves(*plan_, *step));
}

bool HalfGuard::has_halves(size_t step) const {
  return can_widen(plan_->steps[step]->inputs[0]) || can_widen(plan_->steps[step]->outputs[0]);
}

bool HalfGuard::wants_findings(size_t step) const {
  return is_on_ && plan_->steps[step]->watch != nullptr && !looks_[step];
}

std::vector<size_t> HalfGuard::pauses() const {
  std::vector<size_t> steps;
  RangeSet written;
  for (size_t step = plan_->steps.size(); step-- > 0;) {
    const npu::StepCode* code = program_->npu_code(step);
    const bool pauses =
        looks_at(step) && written.overlaps(program_->arena_range(plan_->steps[step]->outputs[0]));
    if (pauses || code == nullptr) written = {};
    if (code == nullptr) continue;
    if (pauses) steps.push_back(step);
    for (const npu::Reach& reach : code->reach()) {
      if (reach.written) written.add(code->arena_range(reach));
    }
  }
  return steps;
}

HalfGuard::Verdict HalfGuard::judge(size_t step, const Call& call, const Findings& findings) const {
  if (!looks_at(step) && !wants_findings(step)) return Verdict::kFits;
  const float peak =
      half_to_float(looks_at(step) ? half_peak(call.out[0], call.pool) : findings.half_peak.load());
  if (!std::isfinite(peak)) return Verdict::kTooLarge;
  const fb::WatchT* watch = plan_->steps[step]->watch.get();
  if (watch == nullptr) return Verdict::kFits;
  if (peak > 0 && peak < watch->floor) return Verdict::kTooSmall;
  return peak <= watch->ceiling ||
                 std::ranges::all_of(watch->covers, [&](uint32_t other) { return looks_[other]; })
             ? Verdict::kFits
             : Verdict::kUnproven;
}

void HalfGuard::look_at_those_covered_by(size_t step) {
  for (const uint32_t other : plan_->steps[step]->watch->covers) looks_[other] = true;
}

void HalfGuard::check_wide(size_t step, const Call& call) const {
  const fb::StepT& layer = *plan_->steps[step];
  const fb::ConvT* conv = layer.op.AsConv();
  if (conv == nullptr || !can_widen(layer.outputs[0]) || !has_lost_weights(call, conv->groups))
    return;
  fail(KNAP_ERROR_INPUT, describe(layer),
       ": its input overflows FP16, and its weights were too small to be stored for one; compile "
       "with --calibration on inputs like this one, or with --precision fp32");
}

}  // namespace knap
