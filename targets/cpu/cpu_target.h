#pragma once

#include "compiler/target.h"

namespace knap::cpu {

class CpuTarget : public Target {
 public:
  std::string name() const override { return "cpu"; }
  void prepare(ir::Graph& graph) const override;
  void lower(ir::Graph& graph) const override;
};

}  // namespace knap::cpu
