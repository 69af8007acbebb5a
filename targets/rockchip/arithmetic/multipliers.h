// From a layer's sums to counts, with the NPU's 15-bit multipliers and their one shift.
#pragma once

#include "compiler/ir/graph.h"
#include "targets/rockchip/arithmetic/rules.h"

namespace knap::rockchip {

// The shift that makes `gain` a multiplier of 15 bits. Negative if it is too large for that.
int shift_for(double gain);
int16_t multiplier(double gain, int shift);
// From counts whose real value is `count` to bytes. Nothing if that takes too large a gain.
std::optional<fb::NpuScale> output_scale(const Arithmetic& rules, double count, fb::Quant to);

struct Scaling {
  std::vector<int16_t> multipliers;
  int shift = 0;
  // To be used with them.
  std::vector<int8_t> weights;
  std::vector<int32_t> bias;
};

// To counts whose real value is `count`. A channel far below the largest gets a coarse multiplier,
// so its weights and bias are expressed in the unit which that one gives.
// Nothing if even so a channel would be off by more than `tolerance`, a real value.
std::optional<Scaling> scale_to_counts(const ir::Graph& graph, const ir::Node& conv, double count,
                                       double tolerance);

}  // namespace knap::rockchip
