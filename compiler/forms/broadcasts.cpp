#include "compiler/forms/zone.h"

namespace knap::forms {
namespace {

ValueId stretched(Graph& graph, ValueId x, const Shape& shape, bool keeps_one_pixel) {
  const ir::Quant quant = graph[x].quant;
  if (graph[x].shape[1] != shape[1]) {
    x = ir::linear_layer(
        graph, x, ir::plain_conv(),
        {{shape[1], 1, 1, 1}, std::vector<float>(shape[1], 1), std::vector<float>(shape[1])},
        quant);
  }
  if (keeps_one_pixel && graph[x].shape.count(2, 4) == 1) return x;
  std::vector<std::vector<int32_t>> sources(4);
  for (int axis = 2; axis < 4; ++axis) {
    if (graph[x].shape[axis] != shape[axis]) sources[axis].resize(shape[axis]);
  }
  x = ir::remap(graph, x, sources);
  graph.set_quant(x, quant);
  return x;
}

}  // namespace

void spell_out_broadcasts(const Request& request) {
  Zone zone(request);
  Graph& graph = zone.graph;
  zone.rewrite([&](const Node& node) -> Replacement {
    fb::OpUnion op = node.op;
    if (op.AsBinary() == nullptr && op.AsQuantizedBinary() == nullptr) return std::nullopt;
    const fb::BinaryKind kind =
        op.AsBinary() != nullptr ? op.AsBinary()->kind : op.AsQuantizedBinary()->kind;
    const Shape shape = graph[node.outputs[0]].shape;
    std::vector<ValueId> inputs = node.inputs;
    const auto fits = [&](ValueId input) {
      return zone.holds(input) && graph[input].shape[0] == shape[0];
    };
    if (kind > fb::BinaryKind::Max || kind == fb::BinaryKind::Div ||
        !zone.feeds_layer(node.outputs[0]) || !std::ranges::all_of(inputs, fits) ||
        graph[inputs[0]].shape == graph[inputs[1]].shape)
      return std::nullopt;
    // The NPU multiplies by channel, with the map as its first operand.
    const bool multiplies = kind == fb::BinaryKind::Mul;
    if (multiplies && graph[inputs[0]].shape.count(2, 4) == 1) {
      std::swap(inputs[0], inputs[1]);
      if (auto* product = op.AsQuantizedBinary()) std::swap(product->a, product->b);
    }
    inputs[0] = stretched(graph, inputs[0], shape, false);
    inputs[1] = stretched(graph, inputs[1], shape, multiplies);
    const ValueId result = graph.add_node(op, inputs)[0];
    return zone.offer(*graph.producer(result)).is_for_npu() ? Replacement(result) : std::nullopt;
  });
}

}  // namespace knap::forms
