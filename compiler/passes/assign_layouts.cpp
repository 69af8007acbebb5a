#include <map>

#include "compiler/passes/match.h"

namespace knap::passes {
namespace {

class LayoutAssigner {
 public:
  explicit LayoutAssigner(const Graph& source) : source_(source), to_(source) {}

  Graph run() {
    for (const ir::NodeId id : source_.order())
      in_context([&] { return describe(source_[id]); }, [&] { assign(source_[id]); });
    return to_.finish([&](ValueId value) { return in_layout(value, 0); });
  }

  const ir::Counterparts& counterparts() const { return to_.counterparts(); }

 private:
  void assign(const Node& node) {
    to_.graph.set_origin(node.origin);
    fb::OpUnion op = node.op;
    if (auto* image = op.AsImage())
      image->lanes = reads_planes(source_.only_reader(node.outputs[0]))
                         ? kPlanar
                         : lanes_of(type_read(node.outputs[0]));
    const int lanes = lanes_for(node);
    std::vector<ValueId> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      const bool planar =
          i == 0 && reads_planes(&node) && to_.graph[to_(node.inputs[0])].lanes <= kPlanar;
      inputs.push_back(
          in_layout(node.inputs[i], planar ? kPlanar : (is_blocked_operand(node, i) ? lanes : 0)));
    }
    to_.copy(node, op, inputs);
  }

  bool reads_planes(const Node* node) const {
    const auto* conv = node == nullptr ? nullptr : node->as<fb::ConvT>();
    return conv != nullptr && conv->groups == 1 && node->inputs.size() == 3 &&
           source_[node->inputs[0]].type == Type::F32 && source_[node->inputs[0]].shape[1] < kLanes;
  }

  // Past a conversion to FP16, if that is all that reads the value.
  Type type_read(ValueId value) const {
    const Node* reader = source_.only_reader(value);
    return source_[reader != nullptr && reader->as<fb::CastT>() != nullptr ? reader->outputs[0]
                                                                           : value]
        .type;
  }

  bool is_blocked_operand(const Node& node, size_t index) const {
    if (node.as<fb::ConvT>() != nullptr) return index == 0 || index == 3;
    const ir::Value& value = source_[node.inputs[index]];
    return !value.is_constant() || value.shape.count() != 1 || node.as<fb::ConcatT>() != nullptr;
  }

  // Blocked if an input is so already, and the operator's own rule accepts the others so too.
  int lanes_for(const Node& node) {
    const OpDef& def = op_def(node.op);
    if (def.allows(kBlockedOnly)) return lanes_of(source_[node.inputs[0]].type);
    if (node.as<fb::CastT>() != nullptr && feeds_convolution(node.outputs[0]))
      return lanes_of(source_[node.outputs[0]].type);
    int lanes = 0;
    for (const ValueId input : node.inputs) lanes = std::max(lanes, to_.graph[to_(input)].lanes);
    if (!def.allows(kBlocked) || lanes == 0) return 0;
    Types types = ir::types_of(source_, node.inputs);
    for (size_t i = 0; i < types.size(); ++i) {
      if (!is_blocked_operand(node, i)) continue;
      if (types[i].shape.rank() > 4) return 0;
      types[i] = {types[i].type, with_four_axes(types[i].shape), lanes};
    }
    try {
      infer_types(node.op, types);
      return lanes;
    } catch (const Error&) {
      return 0;
    }
  }

  bool feeds_convolution(ValueId value) const {
    return std::ranges::any_of(source_[value].readers, [&](ir::NodeId id) {
      return source_[id].as<fb::ConvT>() != nullptr;
    });
  }

  static Shape with_four_axes(const Shape& shape) { return broadcast(shape, {1, 1, 1, 1}); }

  ValueId in_layout(ValueId source, int lanes) {
    ValueId value = to_(source);
    if (to_.graph[value].lanes == lanes) return value;
    if (!converted_.contains({source, lanes})) {
      if (lanes != 0)
        value = ir::reshape(to_.graph, in_layout(source, 0), with_four_axes(source_[source].shape));
      value = to_.graph.add(fb::RelayoutT{.lanes = static_cast<uint8_t>(lanes)}, {value});
      to_.graph.set_quant(value, source_[source].quant);
      converted_[{source, lanes}] = value;
    }
    return converted_[{source, lanes}];
  }

  const Graph& source_;
  ir::Rebuilder to_;
  std::map<std::pair<ValueId, int>, ValueId> converted_;
};

}  // namespace

ir::Counterparts assign_layouts(Graph& graph) {
  LayoutAssigner assigner(graph);
  graph = assigner.run();
  return assigner.counterparts();
}

}  // namespace knap::passes
