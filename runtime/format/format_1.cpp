#include "runtime/format/format_1.h"

#include "runtime/core/half.h"

namespace knap {
namespace {

// Only convolutions computed in FP16, and all their tensors are watched. The indices are not
// checked yet.
void watch_all_halves(fb::PlanT& plan) {
  const auto half = [&](const std::vector<uint32_t>& tensors) {
    fb::TensorT* first = tensors.empty() || tensors[0] >= plan.tensors.size()
                             ? nullptr
                             : plan.tensors[tensors[0]].get();
    return first != nullptr && first->type == fb::Type::F16 ? first : nullptr;
  };
  const auto widens = [&](const std::vector<uint32_t>& tensors) {
    return half(tensors) != nullptr && half(tensors)->widens;
  };
  for (const auto& step : plan.steps) {
    const bool is_layer = step->op.type == fb::Op::Conv;
    const bool moves = step->op.type == fb::Op::Relayout && widens(step->inputs);
    if (!(is_layer || moves) || half(step->inputs) == nullptr || half(step->outputs) == nullptr)
      continue;
    half(step->inputs)->widens = half(step->outputs)->widens = true;
  }
  for (const auto& step : plan.steps) {
    if (step->op.type != fb::Op::Relayout && (widens(step->inputs) || widens(step->outputs)))
      step->watch = std::make_unique<fb::WatchT>(fb::WatchT{.floor = kSmallestNormalHalf});
  }
}

}  // namespace

fb::ModelT migrated(fb::Format1ModelT old) {
  fb::ModelT model;
  model.compiler = std::move(old.compiler);
  model.target = std::move(old.target);
  model.metadata = std::move(old.metadata);
  fb::PlanT& plan = *model.plans.emplace_back(std::make_unique<fb::PlanT>());
  plan.inputs = std::move(old.inputs);
  plan.outputs = std::move(old.outputs);
  plan.tensors = std::move(old.tensors);
  plan.steps = std::move(old.steps);
  plan.arena_bytes = old.arena_bytes;
  watch_all_halves(plan);
  return model;
}

}  // namespace knap
