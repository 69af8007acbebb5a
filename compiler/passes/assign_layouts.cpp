#include <map>

#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

class LayoutAssigner {
 public:
  explicit LayoutAssigner(const Graph& source) : source_(source), to_(source) {}

  Graph run() {
    for (const ir::NodeId id : source_.order()) {
      const Node& node = source_[id];
      to_.graph.set_origin(node.origin);
      fb::OpUnion op = node.op;
      if (auto* image = op.AsImage()) image->lanes = kLanes;
      const bool blocked = runs_blocked(node);
      std::vector<ValueId> inputs;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        inputs.push_back(in_layout(node.inputs[i], blocked && is_blocked_operand(node, i)));
      }
      to_.copy(node, op, inputs);
    }
    return to_.finish([&](ValueId value) { return in_layout(value, false); });
  }

 private:
  bool is_blocked_operand(const Node& node, size_t index) const {
    if (node.as<fb::ConvT>() != nullptr) return index == 0 || index == 3;
    const ir::Value& value = source_[node.inputs[index]];
    return !value.is_constant() || value.shape.count() != 1 || node.as<fb::ConcatT>() != nullptr;
  }

  // Whether an input is blocked already, and the operator's own rule accepts the others so too.
  bool runs_blocked(const Node& node) {
    const OpDef& def = op_def(node.op);
    if (def.allows(kBlockedOnly)) return true;
    const auto is_blocked = [&](ValueId input) { return to_.graph[to_(input)].lanes != 0; };
    if (!def.allows(kBlocked) || std::ranges::none_of(node.inputs, is_blocked)) return false;
    Types types = ir::types_of(source_, node.inputs);
    for (size_t i = 0; i < types.size(); ++i) {
      if (!is_blocked_operand(node, i)) continue;
      if (types[i].shape.rank() > 4) return false;
      types[i] = {types[i].type, with_four_axes(types[i].shape), kLanes};
    }
    try {
      infer_types(node.op, types);
      return true;
    } catch (const Error&) {
      return false;
    }
  }

  static Shape with_four_axes(const Shape& shape) { return broadcast(shape, {1, 1, 1, 1}); }

  ValueId in_layout(ValueId source, bool blocked) {
    const ValueId value = to_(source);
    if ((to_.graph[value].lanes != 0) == blocked) return value;
    if (!converted_.contains(value)) {
      const ValueId shaped =
          blocked ? ir::reshape(to_.graph, value, with_four_axes(source_[source].shape)) : value;
      const ValueId result = to_.graph.add(
          fb::RelayoutT{.lanes = static_cast<uint8_t>(blocked ? kLanes : 0)}, {shaped});
      to_.graph.set_quant(result, source_[source].quant);
      converted_[value] = result;
    }
    return converted_[value];
  }

  const Graph& source_;
  ir::Rebuilder to_;
  std::map<ValueId, ValueId> converted_;
};

}  // namespace

void assign_layouts(Graph& graph) { graph = LayoutAssigner(graph).run(); }

}  // namespace knap::passes
