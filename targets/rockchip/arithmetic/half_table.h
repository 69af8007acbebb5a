// An FP16 activation as the LUT holds it. The chip fails where a result is zero, so all results are
// raised above that, and the layers that read them take the offset out again.
#pragma once

#include "compiler/ir/fold.h"
#include "targets/rockchip/schedule/tasks.h"

namespace knap::rockchip {

// What to add to the curve's results, whose own offset does not count. Nothing if the function
// needs no table, or no table is true to it.
std::optional<float> half_table_offset(const ir::Curve& curve);

struct HalfLut {
  std::vector<int16_t> entries;
  Stages::HalfTable stage;
};

// For a curve with that offset.
HalfLut half_table(const ir::Curve& curve);

}  // namespace knap::rockchip
