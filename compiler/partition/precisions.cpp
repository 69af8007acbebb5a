#include "compiler/partition/precisions.h"

namespace knap::partition {
namespace {

// Only tensors of ordinary sizes qualify, as no scale passes through such a node.
bool lies_among_halves(const ir::Graph& graph, const ir::Node& node, const HalfScalings& halves) {
  const auto comes_unscaled = [&](ir::ValueId input) {
    const auto found = halves.find(input);
    return found != halves.end() && found->second.ends_in_halves() &&
           is_unscaled(found->second.output);
  };
  const auto takes_unscaled = [&](ir::NodeId reader) {
    const auto found = halves.find(graph[reader].outputs[0]);
    return found == halves.end() || is_unscaled(found->second.input);
  };
  return std::ranges::all_of(node.inputs, comes_unscaled) &&
         std::ranges::all_of(graph[node.outputs[0]].readers, takes_unscaled);
}

float time_on_cpu(const ir::Graph& graph, const ir::Node& node, const HalfScalings& halves,
                  const FrameCosts& costs) {
  const ir::Value& result = graph[node.outputs[0]];
  const bool returns = std::ranges::any_of(
      result.readers, [&](ir::NodeId reader) { return halves.contains(graph[reader].outputs[0]); });
  // On the CPU each input is converted, and the result too if it returns to the NPU. If it does
  // not, the result is converted only where the NPU made it.
  const auto tensors = std::ssize(node.inputs) + (returns ? 1 : -1);
  return (returns ? costs.job : 0) +
         costs.on_cpu(
             0, (tensors * costs.conversion_bytes + costs.float_bytes) * result.shape.count());
}

}  // namespace

HalfScalings choose_halves(const ir::Graph& graph, const Target& target, const Fp16Wishes& wishes) {
  if (wishes.layers.empty()) return {};
  HalfScalings halves = choose_fp16_scaling(graph, wishes.measured, [&](const ir::Node& conv) {
    return wishes.include(conv) && target.offer(graph, conv, Type::F16).arithmetic.has_value();
  });
  if (!target.traits().has_npu) {
    // The CPU's tile fits its input to FP16 in each run. A layer that needs more stays FP32.
    std::erase_if(halves, [](const auto& entry) { return !entry.second.is_plain(); });
    return halves;
  }
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    if (node.as<fb::ConvT>() != nullptr || graph[node.outputs[0]].type != Type::F32 ||
        !lies_among_halves(graph, node, halves))
      continue;
    const Offer offer = target.offer(graph, node, Type::F16);
    if (offer.is_for_npu() &&
        offer.microseconds < time_on_cpu(graph, node, halves, target.traits().costs))
      halves[node.outputs[0]] = {};
  }
  return halves;
}

}  // namespace knap::partition
