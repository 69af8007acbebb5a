#pragma once

#include "compiler/target.h"

namespace knap::cpu {

class CpuTarget : public Target {
 public:
  // With `fp16`, dense convolutions get FP16 weights, and cores that can multiply in FP16 do.
  explicit CpuTarget(bool fp16 = false) : fp16_(fp16) {}

  std::string name() const override { return "cpu"; }
  void prepare(ir::Graph& graph) const override;
  bool has_fp16() const override { return fp16_; }
  void use_fp16(ir::Graph& graph, const LayerNames& layers,
                const passes::MeasuredPeaks& measured) const override;
  double float_cost(const ir::Graph& graph, const ir::Node& conv,
                    Precision precision) const override;
  double border_cost(const TensorType& tensor) const override;
  void lower(ir::Graph& graph) const override;

 private:
  bool fp16_;
};

}  // namespace knap::cpu
