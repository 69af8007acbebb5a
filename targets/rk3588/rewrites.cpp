#include "targets/rk3588/rewrites.h"

#include <map>

#include "compiler/passes/match.h"
#include "targets/rk3588/conv_shape.h"
#include "targets/rk3588/encoder/encode.h"

namespace knap::rk3588 {

using ir::Graph;
using ir::Node;
using ir::ValueId;
using passes::Replacement;

void unfuse_activations(Graph& whole, const LayerNames* layers) {
  ir::rewrite(whole, [&](Graph& graph, const Node& node) -> Replacement {
    if (layers != nullptr && !layers->contains(node.origin.name)) return std::nullopt;
    const auto* conv = node.as<fb::ConvT>();
    if (conv == nullptr || !passes::has_activation(*conv) || is_relu(conv->activation))
      return std::nullopt;
    return passes::unfused(graph, node);
  });
}

void chain_wide_pools(Graph& whole, int64_t kernel) {
  // The same link is often wanted twice, as in a pyramid of 5, 9 and 13.
  std::map<std::pair<ValueId, int64_t>, ValueId> links;
  ir::rewrite(whole, [&](Graph& graph, const Node& node) -> Replacement {
    const auto* pool = node.as<fb::PoolT>();
    const Shape ones{1, 1};
    if (pool == nullptr || pool->kind != fb::PoolKind::Max || Shape(pool->strides) != ones ||
        Shape(pool->dilations) != ones)
      return std::nullopt;
    const int64_t radius = pool->pads[0];
    if (radius == 0 || radius > 4 * kernel || Shape(pool->pads) != Shape::filled(4, radius) ||
        Shape(pool->kernel) != Shape::filled(2, 2 * radius + 1)) {
      return std::nullopt;
    }
    ValueId x = node.inputs[0];
    for (int64_t left = radius; left > 0; left -= kernel / 2) {
      const int64_t reach = std::min(left, kernel / 2);
      fb::PoolT link = *pool;
      link.kernel.assign(2, 2 * reach + 1);
      link.pads.assign(4, reach);
      if (!links.contains({x, reach})) links[{x, reach}] = graph.add(link, {x});
      x = links[{x, reach}];
    }
    return x;
  });
}

void split_upsampling(Graph& whole) {
  ir::rewrite(whole, [](Graph& graph, const Node& node) -> Replacement {
    const auto* remap = node.as<fb::RemapT>();
    const ir::Value& x = graph[node.inputs[0]];
    if (remap == nullptr || x.type != Type::I8 || x.shape.rank() != 4) return std::nullopt;
    const auto repeats = [&](int axis) {
      return repeat_count(remap->axes[axis]->source, x.shape[axis]);
    };
    if (repeats(0) != 1 || repeats(1) != 1 || repeats(2) < 2 || repeats(3) < 2) return std::nullopt;
    const ValueId wider = ir::remap(graph, node.inputs[0], {{}, {}, {}, remap->axes[3]->source});
    graph.set_quant(wider, x.quant);
    return ir::remap(graph, wider, {{}, {}, remap->axes[2]->source, {}});
  });
}

void postpone_tail(Graph& graph) {
  const std::vector<ir::NodeId> order = graph.order();
  std::set<ValueId> before_convolution;
  size_t last = 0;
  for (const ir::NodeId id : order) last = std::max(last, graph[id].origin.position);
  for (auto id = order.rbegin(); id != order.rend(); ++id) {
    const Node& node = graph[*id];
    const auto is_needed = [&](ValueId output) { return before_convolution.contains(output); };
    if (node.as<fb::ConvT>() != nullptr || std::ranges::any_of(node.outputs, is_needed)) {
      before_convolution.insert(node.inputs.begin(), node.inputs.end());
    } else {
      graph.set_position(*id, last + node.origin.position);
    }
  }
}

}  // namespace knap::rk3588
