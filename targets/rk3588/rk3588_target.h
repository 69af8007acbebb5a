#pragma once

#include "compiler/target.h"

namespace knap::rk3588 {

class Rk3588Target : public Target {
 public:
  // `proven_only` keeps to the forms that others have run on a board.
  Rk3588Target(Precision precision, bool proven_only)
      : precision_(precision), proven_only_(proven_only) {}

  std::string name() const override { return "rk3588"; }
  void prepare(ir::Graph& graph) const override;
  bool has_fp16() const override { return true; }
  void use_fp16(ir::Graph& graph, const LayerNames& layers,
                const passes::MeasuredPeaks& measured) const override;
  double float_cost(const ir::Graph& graph, const ir::Node& conv,
                    Precision precision) const override;
  double border_cost(const TensorType& tensor) const override;
  void lower(ir::Graph& graph) const override;
  void lower_for_search(ir::Graph& graph) const override;
  plan::Assembly assemble(ir::Graph& graph) const override;

 private:
  Precision precision_;
  bool proven_only_;
};

}  // namespace knap::rk3588
