// A dense layer is a convolution between views that put its channels last.
#include "compiler/forms/zone.h"

namespace knap::forms {
namespace {

bool is_transposed(const Node* node, const Shape& order) {
  return node != nullptr && node->as<fb::TransposeT>() != nullptr &&
         Shape(node->as<fb::TransposeT>()->order) == order;
}

// value = reshape(transpose(source)), with the channels last.
Replacement viewed_source(const Graph& graph, ValueId value) {
  const Node* node = graph.producer(value);
  if (node != nullptr && node->as<fb::ReshapeT>() != nullptr)
    node = graph.producer(node->inputs[0]);
  return is_transposed(node, {0, 2, 3, 1}) ? Replacement(node->inputs[0]) : std::nullopt;
}

// The form of the value that an FP16 layer has written, or reads.
Replacement with_channels_first(Zone& zone, ValueId value, const Shape& shape) {
  const Graph& graph = zone.graph;
  const Replacement source = viewed_source(graph, value);
  if (source && graph[*source].shape == shape && zone.holds_halves(*source)) return source;
  std::vector<ValueId> views{value};
  for (const ir::NodeId id : graph[value].readers) {
    if (graph[id].as<fb::ReshapeT>() != nullptr) views.push_back(graph[id].outputs[0]);
  }
  for (const ValueId view : views) {
    for (const ir::NodeId id : graph[view].readers) {
      const ValueId input = graph[id].outputs[0];
      const auto is_layer = [&](ir::NodeId reader) { return zone.wishes.include(graph[reader]); };
      if (is_transposed(&graph[id], {0, 3, 1, 2}) && graph[input].shape == shape &&
          std::ranges::any_of(graph[input].readers, is_layer))
        return input;
    }
  }
  return std::nullopt;
}

Replacement hoisted_residual(Zone& zone, const Node& sum) {
  Graph& graph = zone.graph;
  const Shape& shape = graph[sum.outputs[0]].shape;
  if (!is_binary(&sum, fb::BinaryKind::Add) ||
      graph[sum.inputs[0]].shape != graph[sum.inputs[1]].shape)
    return std::nullopt;
  for (const int side : {1, 0}) {
    const Replacement sums = viewed_source(graph, sum.inputs[side]);
    const Node* conv = sums ? private_conv(graph, *sums) : nullptr;
    if (!sums || conv == nullptr || !zone.wishes.include(*conv) ||
        has_activation(*conv->as<fb::ConvT>()) || graph.only_reader(sum.inputs[side]) == nullptr)
      continue;
    const Replacement residual =
        with_channels_first(zone, sum.inputs[1 - side], graph[*sums].shape);
    if (!residual) continue;
    const ValueId total = ir::binary(graph, fb::BinaryKind::Add, *sums, *residual);
    return ir::reshape(graph, ir::transpose(graph, total, {0, 2, 3, 1}), shape);
  }
  return std::nullopt;
}

// x * sigmoid(k * x), CLIP's form of GELU, is a SiLU between two scales.
Replacement as_scaled_silu(Zone& zone, const Node& product) {
  Graph& graph = zone.graph;
  for (int side = 0; is_binary(&product, fb::BinaryKind::Mul) && side < 2; ++side) {
    const ValueId x = product.inputs[side];
    const Node* gate = graph.producer(product.inputs[1 - side]);
    const Node* scaled =
        is_unary(gate, fb::UnaryKind::Sigmoid) ? graph.producer(gate->inputs[0]) : nullptr;
    if (!is_unary(scaled, fb::UnaryKind::Affine) || scaled->inputs[0] != x) continue;
    const fb::Function line = scaled->as<fb::UnaryT>()->function;
    const ValueId source = viewed_source(graph, x).value_or(x);
    if (line.beta() != 0 || line.alpha() < 0.125F || line.alpha() > 8 || !zone.holds_halves(source))
      continue;
    ValueId result = ir::unary(graph, source, fb::UnaryKind::Affine, line.alpha());
    result = ir::unary(graph, ir::unary(graph, result, fb::UnaryKind::Silu), fb::UnaryKind::Affine,
                       1 / line.alpha());
    return source == x
               ? result
               : ir::reshape(graph, ir::transpose(graph, result, {0, 2, 3, 1}), graph[x].shape);
  }
  return std::nullopt;
}

bool reorders(const Node* node) {
  return node != nullptr &&
         (node->as<fb::ReshapeT>() != nullptr || node->as<fb::TransposeT>() != nullptr);
}

// Attention scales its queries, keys or scores. The layer that gives them does that for nothing.
Replacement hoisted_scale(Zone& zone, const Node& node) {
  Graph& graph = zone.graph;
  float gain = 0;
  if (is_unary(&node, fb::UnaryKind::Affine) && node.as<fb::UnaryT>()->function.beta() == 0)
    gain = node.as<fb::UnaryT>()->function.alpha();
  if (is_binary(&node, fb::BinaryKind::Div) &&
      graph[node.inputs[0]].shape == graph[node.outputs[0]].shape)
    gain = 1 / ir::scalar_of(graph, node.inputs[1]).value_or(ir::kInfinity);
  const bool is_moderate = gain >= 0x1p-6F && gain <= 8;
  if (!is_moderate) return std::nullopt;
  std::vector<const Node*> between;
  ValueId x = node.inputs[0];
  while (graph.only_reader(x) != nullptr &&
         (reorders(graph.producer(x)) || graph.produced_by<fb::MatMulT>(x) != nullptr))
    x = between.emplace_back(graph.producer(x))->inputs[0];
  const Node* conv = private_conv(graph, x);
  if (between.empty() || conv == nullptr || !zone.holds_halves(x) || conv->inputs.size() > 3 ||
      has_activation(*conv->as<fb::ConvT>()))
    return std::nullopt;
  x = ir::unary(graph, x, fb::UnaryKind::Affine, gain);
  for (auto step = between.rbegin(); step != between.rend(); ++step) {
    std::vector<ValueId> inputs = (*step)->inputs;
    inputs[0] = x;
    graph.continue_from(**step);
    x = graph.add_node((*step)->op, inputs)[0];
  }
  return x;
}

// Attention's heads are split off the channels, and joined again.
Replacement as_one_reshape(Zone& zone, const Node& last) {
  Graph& graph = zone.graph;
  const ir::Value& result = graph[last.outputs[0]];
  const auto is_layer = [&](ir::NodeId reader) { return zone.wishes.include(graph[reader]); };
  if (!reorders(&last) || std::ranges::none_of(result.readers, is_layer)) return std::nullopt;
  std::vector<const Node*> views{&last};
  while (reorders(graph.producer(views.back()->inputs[0])))
    views.push_back(graph.producer(views.back()->inputs[0]));
  const ValueId source = views.back()->inputs[0];
  if (views.size() == 1 || graph[source].shape.rank() != 4) return std::nullopt;
  std::optional<View> view = View::dense(graph[source]);
  for (auto step = views.rbegin(); view && step != views.rend(); ++step)
    view = op_def((*step)->op).view((*step)->op, *view);
  return view && view->is_dense() ? Replacement(ir::reshape(graph, source, result.shape))
                                  : std::nullopt;
}

}  // namespace

void hoist_into_dense_layers(const Request& request) {
  Zone zone(request);
  zone.rewrite([&](const Node& node) {
    const Replacement silu = as_scaled_silu(zone, node);
    return silu ? silu : hoisted_residual(zone, node);
  });
  zone.rewrite([&](const Node& node) { return hoisted_scale(zone, node); });
  merge_views(request.graph);
}

void shorten_views(const Request& request) {
  Zone zone(request);
  zone.rewrite([&](const Node& node) { return as_one_reshape(zone, node); });
}

}  // namespace knap::forms
