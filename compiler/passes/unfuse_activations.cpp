#include "compiler/passes/match.h"

namespace knap::passes {

void unfuse_activations(Graph& whole, FunctionRef<bool(const Node&)> chosen) {
  ir::rewrite(whole, [&](Graph& graph, const Node& node) -> Replacement {
    const auto* conv = node.as<fb::ConvT>();
    if (conv == nullptr || !has_activation(*conv) || !chosen(node)) return std::nullopt;
    return unfused(graph, node);
  });
}

}  // namespace knap::passes
