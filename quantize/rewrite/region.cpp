#include "quantize/rewrite/region.h"

#include <cmath>

#include "compiler/passes/by_channel.h"
#include "compiler/passes/match.h"
#include "quantize/rewrite/adopt.h"

namespace knap::quantize {
namespace {

using ir::Node;
using ir::ValueId;

// Between two neighbours at most, with weights that add up to one.
bool interpolates_linearly(const ir::Graph& graph, const Node& node) {
  const auto* op = node.as<fb::InterpolateT>();
  if (op == nullptr || op->taps != 2 || op->axis < 2 || graph[node.inputs[0]].shape.rank() != 4)
    return false;
  for (size_t i = 0; i < op->weights.size(); i += 2) {
    if (std::min(op->weights[i], op->weights[i + 1]) < 0 ||
        std::abs(op->weights[i] + op->weights[i + 1] - 1) > 1e-5F)
      return false;
  }
  return true;
}

// Its constants go into weights.
bool works_by_channel(const ir::Graph& graph, const Node& node) {
  return passes::as_channel_line(graph, node) || passes::channel_slopes(graph, node);
}

bool has_int8_form(const ir::Graph& graph, const Node& node) {
  if (const auto* binary = node.as<fb::BinaryT>()) {
    return (binary->kind <= fb::BinaryKind::Max && binary->kind != fb::BinaryKind::Div) ||
           works_by_channel(graph, node);
  }
  return only_moves(node) || node.as<fb::UnaryT>() != nullptr || node.as<fb::PoolT>() != nullptr ||
         node.as<fb::ConcatT>() != nullptr || interpolates_linearly(graph, node);
}

// The inputs that it takes as INT8.
std::vector<ValueId> operands_of(const ir::Graph& graph, const Node& node) {
  if (const auto line = passes::as_channel_line(graph, node)) return {line->input};
  return node.as<fb::ConvT>() != nullptr || works_by_channel(graph, node)
             ? std::vector{node.inputs[0]}
             : node.inputs;
}

bool keeps_channels(const Node& node) {
  if (const auto* concat = node.as<fb::ConcatT>()) return concat->axis == 1;
  if (const auto* remap = node.as<fb::RemapT>()) {
    return remap->axes.size() == 4 && remap->axes[1]->source.empty() && !pads(*remap);
  }
  return node.as<fb::PoolT>() != nullptr && only_moves(node);
}

// Its own, or that of the clips behind it.
bool has_pinned_scale(const ir::Graph& graph, ValueId value) {
  while (!is_pinned(graph[value]) &&
         passes::is_unary(graph.only_reader(value), fb::UnaryKind::Clip))
    value = graph.only_reader(value)->outputs[0];
  return is_pinned(graph[value]);
}

}  // namespace

bool pads(const fb::RemapT& remap) {
  return std::ranges::any_of(
      remap.axes, [](const auto& axis) { return std::ranges::count(axis->source, -1) > 0; });
}

bool only_moves(const Node& node) {
  if (const auto* pool = node.as<fb::PoolT>()) return pool->kind == fb::PoolKind::Max;
  if (const auto* remap = node.as<fb::RemapT>()) return remap->fill == 0;
  return op_def(node.op).view != nullptr || node.as<fb::DepthToSpaceT>() != nullptr;
}

Region::Region(const ir::Graph& graph, bool pinned_only, const Scheme* scheme)
    : pinned_only_(pinned_only), scheme_(scheme) {
  const std::vector<ir::NodeId> order = graph.order();
  for (auto id = order.rbegin(); id != order.rend(); ++id) look_back(graph, graph[*id]);
  std::set<ValueId> measured;
  for (const ir::NodeId id : order) {
    const Node& node = graph[id];
    if (!computes_int8(graph, node)) {
      if (!is_pinned(graph[node.outputs[0]])) continue;
      rounded_.insert(node.outputs[0]);
    }
    int8_.insert(node.outputs[0]);
    if (node.as<fb::ImageT>() != nullptr) continue;
    const auto rounds_input = [&](ir::NodeId reader) { return !only_moves(graph[reader]); };
    if (only_moves(node) && !(feeds_convolution(node.outputs[0]) &&
                              std::ranges::any_of(graph[node.outputs[0]].readers, rounds_input)))
      continue;
    measured.insert(node.outputs[0]);
    for (const ValueId input : operands_of(graph, node)) {
      if (!holds(input) || graph.produced_by<fb::ImageT>(input) != nullptr) measured.insert(input);
    }
  }
  measured_.assign(measured.begin(), measured.end());
}

bool Region::is_int8_layer(const Node& node) const {
  return node.as<fb::ConvT>() != nullptr &&
         (scheme_ == nullptr || !scheme_->float_layers.contains(node.outputs[0]));
}

void Region::look_back(const ir::Graph& graph, const Node& node) {
  const ValueId output = node.outputs[0];
  if (is_int8_layer(node)) wanted_.insert(node.inputs[0]);
  if (is_pinned(graph[output])) wanted_.insert(output);
  if (has_int8_form(graph, node) && feeds_convolution(output))
    wanted_.insert(node.inputs.begin(), node.inputs.end());
  const auto absorbs = [&](ir::NodeId id) {
    const Node& reader = graph[id];
    // Padding has one value for all channels, so it needs one zero point.
    if (is_int8_layer(reader)) return std::ranges::max(reader.as<fb::ConvT>()->pads) == 0;
    const ValueId result = reader.outputs[0];
    if (passes::as_channel_line(graph, reader)) {
      return feeds_convolution(result) && graph[result].output_uses == 0 &&
             (scheme_ == nullptr || scheme_->ranges.contains(result));
    }
    return keeps_channels(reader) && takes_channel_scales(reader.outputs[0]);
  };
  if (!pinned_only_ && graph[output].output_uses == 0 &&
      std::ranges::all_of(graph[output].readers, absorbs))
    absorbed_.insert(output);
}

bool Region::computes_int8(const ir::Graph& graph, const Node& node) const {
  const ValueId output = node.outputs[0];
  const auto is_int8 = [&](ValueId input) { return holds(input); };
  if (pinned_only_ && !only_moves(node)) {
    if (!has_pinned_scale(graph, output)) return false;
    return node.as<fb::ConvT>() != nullptr
               ? holds(node.inputs[0])
               : has_int8_form(graph, node) && node.as<fb::InterpolateT>() == nullptr &&
                     std::ranges::all_of(node.inputs, is_int8);
  }
  if (is_int8_layer(node)) return true;
  if (const auto* image = node.as<fb::ImageT>()) {
    // Pixels are bytes already. Their zero is the mean, so padding needs that to be a byte too.
    const auto [lowest, highest] = std::ranges::minmax(image->mean);
    return lowest >= 0 && highest <= 255 && graph[output].output_uses == 0 &&
           std::ranges::all_of(graph[output].readers, [&, same = lowest == highest](ir::NodeId id) {
             const auto* conv = graph[id].as<fb::ConvT>();
             return is_int8_layer(graph[id]) && (same || std::ranges::max(conv->pads) == 0);
           });
  }
  if (only_moves(node)) return holds(node.inputs[0]);
  if (!has_int8_form(graph, node) || !feeds_convolution(output) || graph[output].output_uses > 0)
    return false;
  // A ranges file may come from a release that had no INT8 form for it.
  const auto has_range = [&](ValueId value) {
    return scheme_ == nullptr || holds(value) || scheme_->ranges.contains(value);
  };
  if (!has_range(output) || !std::ranges::all_of(operands_of(graph, node), has_range)) return false;
  // A concatenation rounds each value once either way; arithmetic on a float would round twice.
  return node.as<fb::ConcatT>() != nullptr ? std::ranges::any_of(node.inputs, is_int8)
                                           : std::ranges::all_of(operands_of(graph, node), is_int8);
}

}  // namespace knap::quantize
