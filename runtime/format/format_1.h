#pragma once

#include "runtime/format/model_generated.h"

namespace knap {

// Format 1 held one plan, in its root. All that is inside a plan reads as it does now.
inline fb::ModelT migrated(fb::Format1ModelT old) {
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
  return model;
}

}  // namespace knap
