#pragma once

#include "compiler/target.h"

namespace knap::cpu {

class CpuTarget final : public Target {
 public:
  // With `fp16`, dense convolutions get FP16 weights, and cores that can multiply in FP16 do.
  explicit CpuTarget(bool fp16 = false, bool optimizes = true);

  partition::Offer offer(const ir::Graph& graph, const ir::Node& node,
                         Type precision) const override;
};

}  // namespace knap::cpu
