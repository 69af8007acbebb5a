// Attention's two products. The CPU packs the second operand of each as a convolution's weights.
#include "compiler/forms/zone.h"
#include "compiler/partition/node_costs.h"
#include "runtime/ops/packed_product.h"

namespace knap::forms {
namespace {

// Of the frame. The estimate can be off by more than a small gain, and every product adds a trip,
// but a transformer goes to the CPU between all its layers anyway. An INT8 model also gives up
// having the same bytes on the NPU and its twins.
float least_gain(const Request& request) {
  const Graph& graph = request.graph;
  const auto normalizes = [&](ir::NodeId id) { return graph[id].as<fb::NormalizeT>() != nullptr; };
  if (request.wishes.layers.empty()) return 0.3F;
  return std::ranges::any_of(graph.order(), normalizes) ? 0 : 0.15F;
}

ValueId padded_to(Graph& graph, ValueId x, int64_t rows, int64_t columns) {
  std::vector<std::vector<int32_t>> sources{
      {}, std::vector<int32_t>(rows, -1), std::vector<int32_t>(columns, -1)};
  for (const int axis : {1, 2}) {
    for (int32_t i = 0; i < graph[x].shape[axis]; ++i) sources[axis][i] = i;
  }
  return ir::remap(graph, x, sources);
}

// From batch x kernels x depth.
ValueId packed(Graph& graph, ValueId x) {
  const Shape shape = graph[x].shape;
  const int64_t groups = ceil_div(shape[1], kPackedGroup), depth = packed_depth(shape[2]);
  x = padded_to(graph, x, groups * kPackedGroup, depth);
  std::vector<ValueId> parts;
  const auto add_slices = [&](int64_t first, int64_t count, int64_t width) {
    if (count * width == 0) return;
    const ValueId part = ir::reshape(graph, ir::slice_axis(graph, x, 2, first, count * width),
                                     {shape[0], groups, kPackedGroup, count, width});
    parts.push_back(ir::reshape(graph, ir::transpose(graph, part, {0, 1, 3, 2, 4}),
                                {shape[0], groups, count * kPackedGroup * width}));
  };
  add_slices(0, depth / kPackedSlice, kPackedSlice);
  add_slices(depth / kPackedSlice * kPackedSlice, 1, depth % kPackedSlice);
  x = ir::reshape(graph, ir::concat(graph, parts, 2),
                  {shape[0], groups * kPackedGroup * depth / kPackedLanes, 1, kPackedLanes});
  return ir::transpose(graph, x, {0, 3, 1, 2});
}

bool is_packable(const Graph& graph, const Node& node) {
  if (node.as<fb::MatMulT>() == nullptr) return false;
  const ir::Value& a = graph[node.inputs[0]];
  const ir::Value& b = graph[node.inputs[1]];
  return a.type == Type::F32 && !a.is_constant() && !b.is_constant() && a.shape.count() > 0 &&
         b.shape.count() > 0 &&
         a.shape.part(0, a.shape.rank() - 2) == b.shape.part(0, b.shape.rank() - 2) &&
         !sums_integers(graph, node);
}

// A softmax behind it, with any scale before that, stays in the product's layout.
Replacement as_packed_product(Graph& graph, const Node& last) {
  const Shape result = graph[last.outputs[0]].shape;
  const auto* softmax = last.as<fb::SoftmaxT>();
  const Node* product = &last;
  const Node* scale = nullptr;
  const auto before = [&](const Node& node) {
    return graph.only_reader(node.inputs[0]) != nullptr ? graph.producer(node.inputs[0]) : nullptr;
  };
  const auto is_row_softmax = [&](const Node* node) {
    const auto* op = node == nullptr ? nullptr : node->as<fb::SoftmaxT>();
    return op != nullptr && !op->logarithm && op->axis + 1 == result.rank();
  };
  if (softmax != nullptr) {
    product = is_row_softmax(&last) ? before(last) : nullptr;
    if (is_unary(product, fb::UnaryKind::Affine)) product = before(*(scale = product));
  } else {
    const Node* reader = graph.only_reader(last.outputs[0]);
    if (is_unary(reader, fb::UnaryKind::Affine)) reader = graph.only_reader(reader->outputs[0]);
    if (is_row_softmax(reader)) return std::nullopt;
  }
  if (product == nullptr || !is_packable(graph, *product)) return std::nullopt;

  const int64_t batch = result.count(0, result.rank() - 2),
                depth = graph[product->inputs[0]].shape.back();
  graph.continue_from(*product);
  ValueId a = product->inputs[0];
  if (scale != nullptr)
    a = ir::unary(graph, a, fb::UnaryKind::Affine, scale->as<fb::UnaryT>()->function.alpha());
  a = ir::reshape(graph, a, {batch, result[result.rank() - 2], depth});
  ValueId b = ir::transpose(
      graph, ir::reshape(graph, product->inputs[1], {batch, depth, result.back()}), {0, 2, 1});
  // The smaller one is packed.
  const bool swaps = softmax == nullptr && graph[b].shape.count() > graph[a].shape.count();
  if (swaps) std::swap(a, b);
  const int64_t rows = graph[a].shape[1], kernels = graph[b].shape[1];
  a = ir::transpose(graph, ir::reshape(graph, a, {batch, rows, 1, depth}), {0, 3, 1, 2});
  ValueId y = graph.add(fb::PackedProductT{.kernels = kernels}, {a, packed(graph, b)});
  graph.continue_from(last);
  if (softmax != nullptr)
    y = graph.add(fb::SoftmaxT{.axis = 1, .nan_to_zero = softmax->nan_to_zero}, {y});
  return ir::reshape(graph, swaps ? y : ir::transpose(graph, y, {0, 2, 3, 1}), result);
}

// Without the conversions that the products do not change.
float rough_frame_time(const Request& request) {
  const Graph& graph = request.graph;
  const partition::FrameCosts& costs = request.target.traits().costs;
  Zone zone(request);
  float time = 0;
  for (const ir::NodeId id : graph.order()) {
    const Node& node = graph[id];
    const bool is_layer = partition::Fp16Wishes::is_layer(node);
    const partition::Offer offer = is_layer ? zone.offer(node) : partition::Offer();
    if (offer.is_for_npu()) {
      time += offer.microseconds;
    } else if (op_def(node.op).view == nullptr) {
      time += partition::time_on_cpu(graph, node, costs);
    }
    if (node.as<fb::PackedProductT>() == nullptr) continue;
    const auto crossing = [&](ValueId value, const Node* neighbour) {
      const bool stays_blocked = neighbour != nullptr && neighbour->as<fb::SoftmaxT>() != nullptr;
      return stays_blocked ? costs.moving(2 * graph[value].shape.count())
                           : costs.conversion(graph[value].shape);
    };
    time += costs.job + crossing(node.inputs[0], graph.producer(node.inputs[0])) +
            2 * costs.conversion(graph[node.inputs[1]].shape) +
            crossing(node.outputs[0], graph.only_reader(node.outputs[0]));
  }
  return time;
}

}  // namespace

void pack_products(const Request& request) {
  const auto can_pack = [&](ir::NodeId id) {
    return is_packable(request.graph, request.graph[id]);
  };
  if (std::ranges::none_of(request.graph.order(), can_pack)) return;
  Graph graph = request.graph;
  partition::Fp16Wishes wishes{request.wishes.layers};
  const Request trial{graph, request.target, wishes};
  Zone(trial).rewrite([&](const Node& node) { return as_packed_product(graph, node); });
  merge_views(graph);
  shorten_views(trial);
  if (rough_frame_time(trial) > (1 - least_gain(request)) * rough_frame_time(request)) return;
  request.graph = std::move(graph);
  request.wishes.layers = std::move(wishes.layers);
}

}  // namespace knap::forms
