// No integer stands for a NaN, so a run in which one reaches a quantising step fails.
#pragma once

#include "runtime/program.h"

namespace knap {

// By step. Besides Quantize, that is a cast of values that were just clipped to the range of its
// 8 or 16 bits, as a quantisation with a scale for each channel or from the data is spelled.
std::vector<bool> find_quantizing_steps(const Program& program);

// Names the inputs that hold a NaN, or else the step.
[[noreturn]] void refuse_nan(const fb::PlanT& plan, const fb::StepT& step,
                             std::span<const knap_input> inputs);

}  // namespace knap
