#include "targets/cpu/cpu_target.h"

namespace knap::cpu {

CpuTarget::CpuTarget(bool fp16, bool optimizes)
    : Target({.name = std::string(kCpuTarget), .has_fp16 = fp16, .optimizes = optimizes}) {}

partition::Offer CpuTarget::offer(const ir::Graph& graph, const ir::Node& node,
                                  Type precision) const {
  const auto* conv = node.as<fb::ConvT>();
  const bool is_dense =
      conv != nullptr && conv->groups == 1 && graph[node.inputs[1]].shape[1] >= kLanes;
  if (precision == Type::F16 && !is_dense) return {};
  return {.arithmetic = ir::Device::kCpu};
}

}  // namespace knap::cpu
