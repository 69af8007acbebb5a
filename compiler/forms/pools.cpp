// Stock `rocket` cannot pool, and the pooling unit cannot rescale, so averages are convolutions.
#include "compiler/forms/zone.h"

namespace knap::forms {
namespace {

constexpr int64_t kLongestStride = 7;

bool is_global(const fb::PoolT& op, const Shape& in) {
  return Shape(op.kernel) == in.part(2, 4) && std::ranges::max(op.pads) == 0 &&
         std::ranges::max(op.dilations) == 1;
}

// The window that leaves the fewest positions, and of those the one that needs least padding.
int64_t window_for(int64_t size, int64_t longest) {
  return ceil_div(size, ceil_div(size, longest));
}

ValueId equal_weights(Graph& graph, ValueId x, fb::ConvT op, const Shape& kernel, double weight,
                      const ir::Quant& to) {
  op.groups = graph[x].shape[1];
  const Shape shape{op.groups, 1, kernel[0], kernel[1]};
  return ir::linear_layer(graph, x, op,
                          {shape, std::vector(shape.count(), static_cast<float>(weight)),
                           std::vector<float>(op.groups)},
                          to);
}

// Zeros fill up the last windows, for which the last weights make up.
ValueId global_average(Graph& graph, ValueId x, const ir::Quant& to) {
  double weight = 1 / static_cast<double>(graph[x].shape.count(2, 4));
  while (true) {
    const Shape in = graph[x].shape.part(2, 4);
    const Shape kernel{window_for(in[0], kLongestStride), window_for(in[1], kLongestStride)};
    fb::ConvT op = ir::plain_conv();
    if (kernel == in) return equal_weights(graph, x, op, kernel, weight, to);
    for (int axis = 0; axis < 2; ++axis) {
      op.strides[axis] = kernel[axis];
      op.pads[axis + 2] = round_up(in[axis], kernel[axis]) - in[axis];
    }
    const auto taps = static_cast<double>(kernel.count());
    x = equal_weights(graph, x, op, kernel, 1 / taps, graph[x].quant);
    weight *= taps;
  }
}

Replacement windowed_average(Graph& graph, ValueId x, const fb::PoolT& pool, const ir::Quant& to) {
  fb::ConvT op = ir::plain_conv();
  op.strides = pool.strides;
  op.dilations = pool.dilations;
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t reach = (pool.output[axis] - 1) * pool.strides[axis] +
                          (pool.kernel[axis] - 1) * pool.dilations[axis] + 1;
    op.pads[axis] = pool.pads[axis];
    op.pads[axis + 2] = std::max<int64_t>(reach - pool.pads[axis] - graph[x].shape[axis + 2], 0);
    if (op.pads[axis + 2] > pool.pads[axis + 2]) return std::nullopt;
  }
  if ((pool.kind == fb::PoolKind::Average && std::ranges::max(op.pads) > 0) ||
      std::ranges::max(pool.kernel) > 31)
    return std::nullopt;
  const Shape kernel = pool.kernel;
  const ValueId result =
      equal_weights(graph, x, op, kernel, 1 / static_cast<double>(kernel.count()), to);
  return graph[result].shape.part(2, 4) == Shape(pool.output) ? Replacement(result) : std::nullopt;
}

ValueId global_maximum(Graph& graph, ValueId x, fb::PoolT op, int64_t longest) {
  while (graph[x].shape.count(2, 4) > 1) {
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t size = graph[x].shape[axis + 2];
      op.kernel[axis] = op.strides[axis] = window_for(size, longest);
      op.output[axis] = ceil_div(size, op.kernel[axis]);
      op.pads[axis + 2] = op.output[axis] * op.kernel[axis] - size;
    }
    const ir::Quant quant = graph[x].quant;
    x = graph.add(op, {x});
    graph.set_quant(x, quant);
  }
  return x;
}

}  // namespace

void fit_pools(const Request& request) {
  Zone zone(request);
  Graph& graph = zone.graph;
  zone.rewrite([&](const Node& node) -> Replacement {
    const auto* pool = node.as<fb::PoolT>();
    const ValueId x = node.inputs[0], result = node.outputs[0];
    if (pool == nullptr || !zone.holds(x) || !zone.feeds_layer(result)) return std::nullopt;
    const bool global = is_global(*pool, graph[x].shape);
    if (pool->kind != fb::PoolKind::Max) {
      return global ? global_average(graph, x, graph[result].quant)
                    : windowed_average(graph, x, *pool, graph[result].quant);
    }
    if (!global || zone.offer(node).is_for_npu()) return std::nullopt;
    return global_maximum(graph, x, *pool, zone.target.traits().pool_window);
  });
}

}  // namespace knap::forms
