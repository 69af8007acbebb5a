#pragma once

#include "compiler/target.h"

namespace knap::cpu {

class CpuTarget : public Target {
 public:
  std::string name() const override { return "cpu"; }
  void prepare(ir::Graph& graph) const override;
  double float_cost(const ir::Graph& graph, const ir::Node& conv,
                    Precision precision) const override;
  double border_cost(const TensorType& tensor) const override;
  void lower(ir::Graph& graph) const override;
};

}  // namespace knap::cpu
