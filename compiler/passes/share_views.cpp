#include <map>

#include "compiler/passes/match.h"

namespace knap::passes {

void share_views(Graph& whole) {
  using Key = std::tuple<ValueId, fb::Op, std::vector<int64_t>, float>;
  std::map<Key, ValueId> seen;
  ir::rewrite(whole, [&](Graph& graph, const Node& node) -> Replacement {
    Key key{node.inputs[0], node.op.type, {}, 0};
    if (const auto* reshape = node.as<fb::ReshapeT>()) {
      std::get<2>(key) = reshape->shape;
    } else if (const auto* transpose = node.as<fb::TransposeT>()) {
      std::get<2>(key) = transpose->order;
    } else if (const auto* quantize = node.as<fb::QuantizeT>()) {
      key = {node.inputs[0], node.op.type, {quantize->quant.zero()}, quantize->quant.scale()};
    } else {
      return std::nullopt;
    }
    if (graph[node.outputs[0]].output_uses > 0) return std::nullopt;
    return seen.try_emplace(key, node.outputs[0]).first->second;
  });
}

}  // namespace knap::passes
