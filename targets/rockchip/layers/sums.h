// What the kinds of sum share.
#pragma once

#include "compiler/passes/match.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {

inline constexpr const char* kOnlySums =
    "of two tensors, this NPU is known to give only the sum and the difference";

// For an INT8 node.
inline bool joins_cpu_layer(const ir::Graph& graph, const ir::Node& node) {
  return node.as<fb::QuantizedBinaryT>()->kind == fb::BinaryKind::Add &&
         std::ranges::any_of(node.inputs, [&](ir::ValueId input) {
           const ir::Node* conv = passes::private_conv(graph, input);
           return conv != nullptr && conv->assignment.arithmetic == ir::Device::kCpu;
         });
}

inline Offer part_of_cpu_layer() {
  return {.why_not = "it is part of a convolution on the CPU", .needs_step = false};
}

}  // namespace knap::rockchip
