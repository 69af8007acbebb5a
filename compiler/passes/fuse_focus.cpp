#include "compiler/passes/match.h"
#include "runtime/ops/window.h"

namespace knap::passes {
namespace {

// Which corner of each 2x2 square the slice takes, as 2 * row + column.
std::optional<int32_t> corner_of(const Graph& graph, ValueId part, ValueId source) {
  const auto* slice = graph.produced_by<fb::SliceT>(part);
  const Shape& whole = graph[source].shape;
  if (slice == nullptr || graph.producer(part)->inputs[0] != source || whole[2] % 2 != 0 ||
      whole[3] % 2 != 0 || Shape(slice->steps) != Shape{1, 1, 2, 2} ||
      Shape(slice->shape) != Shape{whole[0], whole[1], whole[2] / 2, whole[3] / 2}) {
    return std::nullopt;
  }
  return 2 * slice->starts[2] + slice->starts[3];
}

Replacement with_focus_fused(Graph& graph, const Node& node) {
  const auto* conv = node.as<fb::ConvT>();
  const auto* concat = graph.produced_by<fb::ConcatT>(node.inputs[0]);
  if (conv == nullptr || concat == nullptr || concat->axis != 1 || conv->groups != 1 ||
      Shape(conv->dilations) != Shape{1, 1} ||
      2 * std::max(std::ranges::max(conv->strides), std::ranges::max(conv->pads)) >
          kMaxWindowValue) {
    return std::nullopt;
  }
  const std::vector<ValueId>& parts = graph.producer(node.inputs[0])->inputs;
  if (parts.size() != 4 || graph.produced_by<fb::SliceT>(parts[0]) == nullptr) return std::nullopt;
  const ValueId source = graph.producer(parts[0])->inputs[0];
  std::vector<int32_t> part_at_corner(4, -1);
  for (int32_t part = 0; part < 4; ++part) {
    const auto corner = corner_of(graph, parts[part], source);
    if (!corner || std::exchange(part_at_corner[*corner], part) >= 0) return std::nullopt;
  }

  const Shape shape = graph[node.inputs[1]].shape;
  const int64_t channels = shape[1] / 4;
  ValueId weights = ir::reshape(graph, node.inputs[1], {shape[0], 4, shape.count(1, 4) / 4});
  weights = ir::remap(graph, weights, {{}, part_at_corner, {}});
  weights = ir::reshape(graph, weights, {shape[0], 2, 2, channels, shape[2], shape[3]});
  weights = ir::transpose(graph, weights, {0, 3, 4, 1, 5, 2});
  fb::ConvT op = *conv;
  for (int64_t& stride : op.strides) stride *= 2;
  for (int64_t& pad : op.pads) pad *= 2;
  std::vector<ValueId> inputs = node.inputs;
  inputs[0] = source;
  inputs[1] = ir::reshape(graph, weights, {shape[0], channels, 2 * shape[2], 2 * shape[3]});
  return graph.add(std::move(op), inputs);
}

}  // namespace

void fuse_focus(Graph& graph) { ir::rewrite(graph, &with_focus_fused); }

}  // namespace knap::passes
