#include <map>

#include "compiler/passes/match.h"

namespace knap::passes {

void chain_wide_pools(Graph& whole, int64_t window) {
  // The same link is often wanted twice, as in a pyramid of 5, 9 and 13.
  std::map<std::pair<ValueId, int64_t>, ValueId> links;
  ir::rewrite(whole, [&](Graph& graph, const Node& node) -> Replacement {
    const auto* pool = node.as<fb::PoolT>();
    const Shape ones{1, 1};
    if (pool == nullptr || pool->kind != fb::PoolKind::Max || Shape(pool->strides) != ones ||
        Shape(pool->dilations) != ones)
      return std::nullopt;
    const int64_t radius = pool->pads[0];
    if (radius == 0 || radius > 4 * window || Shape(pool->pads) != Shape::filled(4, radius) ||
        Shape(pool->kernel) != Shape::filled(2, 2 * radius + 1)) {
      return std::nullopt;
    }
    ValueId x = node.inputs[0];
    for (int64_t left = radius; left > 0; left -= window / 2) {
      const int64_t reach = std::min(left, window / 2);
      fb::PoolT link = *pool;
      link.kernel.assign(2, 2 * reach + 1);
      link.pads.assign(4, reach);
      if (!links.contains({x, reach})) links[{x, reach}] = graph.add(link, {x});
      x = links[{x, reach}];
    }
    return x;
  });
}

}  // namespace knap::passes
