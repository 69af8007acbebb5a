#include "runtime/nan_report.h"

#include <cmath>

#include "runtime/core/half.h"

namespace knap {
namespace {

bool clips_to_range(const fb::StepT* step, Type type) {
  const fb::UnaryT* unary = step == nullptr ? nullptr : step->op.AsUnary();
  if (unary == nullptr || is_float(type) || element_bytes(type) > 2) return false;
  const fb::Function& clip = unary->function;
  return clip.kind() == fb::UnaryKind::Clip &&
         clip.beta() - clip.alpha() == (element_bytes(type) == 1 ? 255.F : 65535.F);
}

bool is_nan_at(Type type, const void* data, int64_t index) {
  if (type == Type::F16)
    return std::isnan(half_to_float(static_cast<const uint16_t*>(data)[index]));
  return type == Type::F32 ? std::isnan(static_cast<const float*>(data)[index])
                           : std::isnan(static_cast<const double*>(data)[index]);
}

}  // namespace

std::vector<bool> find_quantizing_steps(const Program& program) {
  const fb::PlanT& plan = program.plan();
  std::vector<const fb::StepT*> writers(plan.tensors.size());
  std::vector<bool> quantizes;
  for (const auto& step : plan.steps) {
    const fb::CastT* cast = step->op.AsCast();
    quantizes.push_back(step->op.type == fb::Op::Quantize ||
                        (cast != nullptr && clips_to_range(writers[step->inputs[0]], cast->to)));
    writers[step->outputs[0]] = step.get();
  }
  return quantizes;
}

void refuse_nan(const fb::PlanT& plan, const fb::StepT& step, std::span<const knap_input> inputs) {
  std::string found;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const TensorType type = port_type(*plan.inputs[i]);
    const int64_t count = is_float(type.type) ? type.shape.count() : 0;
    int64_t index = 0;
    while (index < count && !is_nan_at(type.type, inputs[i].data, index)) ++index;
    if (index == count) continue;
    found += join_text(found.empty() ? "" : " and ", "input '", plan.inputs[i]->name,
                       "' holds a NaN at element ", index);
  }
  if (!found.empty())
    fail(KNAP_ERROR_INPUT, found, ", which a quantised model cannot take; give it numbers");
  fail(KNAP_ERROR_INPUT, describe(step),
       " cannot quantise a NaN that the float layers before it made of these inputs; look for "
       "infinities in the inputs, and for values outside the domain of a Div, Log or Sqrt");
}

}  // namespace knap
