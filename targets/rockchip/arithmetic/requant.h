// An INT8 convolution's way from its sums to bytes. Every form here rounds only in the scaling and
// the output converter, whose rules are known.
#pragma once

#include "targets/rockchip/arithmetic/multipliers.h"

namespace knap::rockchip {

// With or without an upper limit: the one activation that needs no LUT.
inline bool is_relu(const fb::Function& function) {
  return function.kind() == fb::UnaryKind::Clip && function.alpha() == 0 && function.beta() > 0;
}

struct ConvArithmetic {
  fb::NpuRequantT requant;
  std::vector<int8_t> weights;
  std::vector<int32_t> bias;
};

// Nothing if the multipliers cannot express it.
std::optional<ConvArithmetic> arithmetic_of(const Arithmetic& rules, const ir::Graph& graph,
                                            const ir::Node& conv);
// Likewise for a convolution without an activation whose result, with a residual added, is `to`.
std::optional<ConvArithmetic> arithmetic_with_sum(const Arithmetic& rules, const ir::Graph& graph,
                                                  const ir::Node& conv, fb::Quant residual,
                                                  fb::Quant to);

// Adds the convolution with this arithmetic.
ir::ValueId add_lowered(ir::Graph& graph, const ir::Node& conv, ConvArithmetic arithmetic,
                        std::optional<ir::ValueId> residual = std::nullopt);

}  // namespace knap::rockchip
