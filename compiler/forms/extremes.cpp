// max(a, b) is b + relu(a - b), and min(a, b) is a - relu(a - b). The ReLU is the difference's own
// rounding to bytes, with its zero at their lower end.
#include "compiler/forms/zone.h"

namespace knap::forms {

void extremes_as_sums(const Request& request) {
  Zone zone(request);
  Graph& graph = zone.graph;
  zone.rewrite([&](const Node& node) -> Replacement {
    using enum fb::BinaryKind;
    const auto* op = node.as<fb::QuantizedBinaryT>();
    if (op == nullptr || (op->kind != Max && op->kind != Min) || !zone.holds(node.inputs[0]) ||
        !zone.holds(node.inputs[1]) || zone.offer(node).is_for_npu())
      return std::nullopt;
    const auto real = [](fb::Quant quant, int byte) {
      return static_cast<float>(byte - quant.zero()) * quant.scale();
    };
    const bool is_max = op->kind == Max;
    const float highest = std::min(real(op->a, 127), real(is_max ? op->to : op->a, 127));
    const float lowest = std::max(real(op->b, -128), real(is_max ? op->b : op->to, -128));
    if (highest <= lowest) return std::nullopt;
    const fb::Quant excess((highest - lowest) / 255, -128);
    const ValueId difference = graph.add(
        fb::QuantizedBinaryT{.kind = Sub, .a = op->a, .b = op->b, .to = excess}, node.inputs);
    graph.set_quant(difference, ir::Quant::from(excess));
    const ValueId result = graph.add(
        fb::QuantizedBinaryT{
            .kind = is_max ? Add : Sub, .a = is_max ? op->b : op->a, .b = excess, .to = op->to},
        {node.inputs[is_max ? 1 : 0], difference});
    return zone.offer(*graph.producer(difference)).is_for_npu() ? Replacement(result)
                                                                : std::nullopt;
  });
}

}  // namespace knap::forms
