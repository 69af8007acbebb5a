#include "compiler/passes/match.h"

namespace knap::passes {

void keep_pixels_exact(Graph& whole) {
  ir::rewrite(whole, [](Graph& graph, const Node& node) -> Replacement {
    const Node* narrowing = graph.producer(node.inputs[0]);
    if (node.as<fb::CastT>() == nullptr || graph[node.outputs[0]].type != Type::F32 ||
        graph[node.inputs[0]].type != Type::F16 ||
        graph.produced_by<fb::CastT>(node.inputs[0]) == nullptr)
      return std::nullopt;
    const ValueId image = narrowing->inputs[0];
    return graph[image].type == Type::F32 && graph.produced_by<fb::ImageT>(image) != nullptr
               ? Replacement(image)
               : std::nullopt;
  });
}

}  // namespace knap::passes
