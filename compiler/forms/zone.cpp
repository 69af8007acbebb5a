#include "compiler/forms/zone.h"

namespace knap::forms {

Zone::Zone(const Request& request)
    : graph(request.graph),
      target(request.target),
      wishes(request.wishes),
      needed_(partition::values_before_layers(graph)) {}

bool Zone::holds(ValueId value) {
  using enum fb::Op;
  constexpr std::array kKinds{Unary, Binary, Concat, Slice, Pool, Remap, Interpolate, DepthToSpace};
  const Node* node = graph.producer(value);
  if (node == nullptr || graph[value].shape.rank() != 4 || graph[value].shape.count() == 0)
    return false;
  if (graph[value].type != Type::F32)
    return graph[value].type == Type::I8 && !graph[value].quant.empty();
  if (partition::Fp16Wishes::is_layer(*node)) return wishes.include(*node);
  if (!held_.contains(value)) {
    const auto fits = [&](ValueId input) { return graph[input].is_constant() || holds(input); };
    const bool is_held =
        std::ranges::count(kKinds, node->op.type) > 0 && std::ranges::all_of(node->inputs, fits);
    held_[value] = is_held;
  }
  return held_[value];
}

partition::Offer Zone::offer(const Node& node) const {
  return target.offer(graph, node, precision(node.outputs[0]));
}

Replacement Zone::attempt(FunctionRef<Replacement()> build) {
  const size_t first = graph.node_count();
  Replacement result = build();
  LayerNames names;
  for (size_t id = first; result && id < graph.node_count(); ++id) {
    const Node& node = graph[static_cast<ir::NodeId>(id)];
    if (node.outputs.empty() || !partition::Fp16Wishes::is_layer(node)) continue;
    if (!offer(node).is_for_npu()) result.reset();
    if (graph[node.outputs[0]].type == Type::F32) names.insert(node.origin.name);
  }
  result ? wishes.layers.merge(names) : graph.drop_nodes_since(first);
  return result;
}

void Zone::rewrite(FunctionRef<Replacement(const Node&)> rule) {
  ir::rewrite(graph, [&](Graph&, const Node& node) {
    // In order, so that no question goes deep.
    for (const ValueId input : node.inputs) holds(input);
    return attempt([&] { return rule(node); });
  });
}

}  // namespace knap::forms
