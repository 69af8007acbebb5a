#include "quantize/bands/bands.h"

#include <numeric>

#include "compiler/passes/match.h"

namespace knap::quantize {
namespace {

using ir::Node;
using ir::ValueId;

void divide_readers(ir::Graph& graph, ValueId value, const std::vector<float>& gains) {
  for (const auto& [conv, first] : readers_of_factors(graph, value)) {
    const Shape shape = graph[conv->inputs[1]].shape;
    std::vector<float> weights = ir::floats_of(graph, conv->inputs[1]);
    const int64_t taps = shape.count(2, 4), channels = graph[conv->inputs[0]].shape[1];
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t channel = i / taps % channels - first;
      if (channel >= 0 && channel < std::ssize(gains)) weights[i] /= gains[channel];
    }
    graph.set_input(*conv, 1, ir::constant(graph, shape, weights));
  }
}

void split_layer(ir::Graph& graph, const Node& layer, ValueId result,
                 const std::vector<float>& gains) {
  const bool has_line = result != layer.outputs[0];
  const fb::Function line = has_line ? graph.produced_by<fb::UnaryT>(result)->function
                                     : fb::Function(fb::UnaryKind::Affine, 1, 0);
  graph.continue_from(layer);
  std::vector<ValueId> parts;
  for (int64_t first = 0, end = 0; first < std::ssize(gains); first = end) {
    while (end < std::ssize(gains) && gains[end] == gains[first]) ++end;
    fb::ConvT op = *layer.as<fb::ConvT>();
    std::vector<ValueId> inputs = layer.inputs;
    for (const size_t i : {1, 2})
      inputs[i] = ir::slice_axis(graph, inputs[i], 0, first, end - first);
    if (op.groups > 1) {
      op.groups = end - first;
      inputs[0] = ir::slice_axis(graph, inputs[0], 1, first, end - first);
    }
    const ValueId part = graph.add(op, inputs);
    const float gain = gains[first];
    parts.push_back(has_line || gain != 1 ? ir::unary(graph, part, fb::UnaryKind::Affine,
                                                      gain * line.alpha(), gain * line.beta())
                                          : part);
  }
  graph.replace(result, ir::concat(graph, parts, 1));
}

}  // namespace

std::optional<ValueId> banded_value(const ir::Graph& graph, const Node& layer) {
  using enum fb::UnaryKind;
  const fb::UnaryKind kind = layer.as<fb::ConvT>()->activation.kind();
  if (kind != Silu && kind != HardSwish && kind != Gelu && kind != Mish) return std::nullopt;
  ValueId value = layer.outputs[0];
  const Node* line = graph.only_reader(value);
  if (passes::is_unary(line, Affine) && line->as<fb::UnaryT>()->function.alpha() > 0)
    value = line->outputs[0];
  return readers_of_factors(graph, value).empty() ? std::nullopt : std::optional(value);
}

bool split_into_bands(ir::Graph& graph, const Bands& bands) {
  struct Split {
    const Node* layer;
    ValueId result;
    std::vector<float> gains;
  };
  std::vector<std::pair<ChannelOrder, std::vector<int64_t>>> orders;
  std::vector<Split> splits;
  for (const ir::NodeId id : graph.order()) {
    const std::optional<ChannelOrder> order = channel_order_from(graph, graph[id]);
    if (!order) continue;
    const size_t first = splits.size();
    std::vector<int64_t> from(graph[graph[id].outputs[0]].shape[1]);
    for (const Node* layer : order->layers) {
      const auto gains = bands.find(layer->outputs[0]);
      if (gains == bands.end() || gains->second.size() != from.size()) continue;
      if (const std::optional<ValueId> result = banded_value(graph, *layer))
        splits.push_back({layer, *result, gains->second});
    }
    const auto own = std::span(splits).subspan(first);
    std::iota(from.begin(), from.end(), 0);
    for (auto split = own.rbegin(); split != own.rend(); ++split)
      std::ranges::stable_sort(from, {}, [&](int64_t channel) { return split->gains[channel]; });
    for (Split& split : own)
      std::ranges::transform(from, split.gains.begin(), [&](int64_t channel) {
        return bands.at(split.layer->outputs[0])[channel];
      });
    if (!own.empty()) orders.emplace_back(*order, from);
  }
  if (splits.size() != bands.size()) return false;
  // First all constants, as splitting replaces the layers that these point to.
  for (const auto& [order, from] : orders) reorder(graph, order, from);
  for (const Split& split : splits) divide_readers(graph, split.result, split.gains);
  for (const Split& split : splits) split_layer(graph, *split.layer, split.result, split.gains);
  graph.prune();
  return true;
}

}  // namespace knap::quantize
