#pragma once

#include "compiler/target.h"
#include "targets/rockchip/chip.h"

namespace knap::rockchip {

class RockchipTarget final : public Target {
 public:
  // `proven_only` keeps to the forms that others have run on a board.
  explicit RockchipTarget(const Chip& chip, bool proven_only = false, bool optimizes = true,
                          int cores = 1);

  bool fuses(const fb::Function& activation, Type precision) const override;
  std::optional<float> table_offset(const ir::Curve& curve) const override;
  partition::Offer offer(const ir::Graph& graph, const ir::Node& node,
                         Type precision) const override;
  void lower(ir::Graph& graph) const override;
  plan::Overhangs overhangs(const ir::Graph& graph) const override;
  void encode(const ir::Graph& graph, plan::Assembly& assembly) const override;

 private:
  Chip chip_;  // with only the shortcuts that may be taken
  bool proven_only_;
};

}  // namespace knap::rockchip
