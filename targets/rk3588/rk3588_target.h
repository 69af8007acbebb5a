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
  void lower(ir::Graph& graph) const override;
  plan::Assembly assemble(ir::Graph& graph) const override;

 private:
  Precision precision_;
  bool proven_only_;
};

}  // namespace knap::rk3588
