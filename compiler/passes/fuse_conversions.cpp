#include <cmath>

#include "compiler/passes/match.h"
#include "runtime/core/half.h"

namespace knap::passes {
namespace {

bool fits_halves(const fb::ImageT& image) {
  for (size_t c = 0; c < image.mean.size(); ++c) {
    const float step = 1 / std::abs(image.deviation[c]);
    if (step < kSmallestNormalHalf || (255 + std::abs(image.mean[c])) * step > kLargestHalf)
      return false;
  }
  return true;
}

// A model's own casts to float16 are followed by no FP16 layer, and stay as they are.
bool is_for_layers(const Graph& graph, ValueId value) {
  const auto takes_halves = [&](ir::NodeId id) { return graph[id].assignment.has_half_tensors(); };
  const Node* producer = graph.producer(value);
  return (producer != nullptr && producer->assignment.has_half_tensors()) ||
         std::ranges::any_of(graph[value].readers, takes_halves);
}

Replacement fused_conversion(Graph& graph, const Node& node) {
  const Node* before = graph.producer(node.inputs[0]);
  if (before == nullptr || graph.only_reader(node.inputs[0]) == nullptr ||
      graph[node.inputs[0]].type != Type::F32)
    return std::nullopt;
  if (node.as<fb::RelayoutT>() != nullptr && before->as<fb::CastT>() != nullptr &&
      graph[before->inputs[0]].type == Type::F16 && is_for_layers(graph, before->inputs[0])) {
    graph.continue_from(*before);
    return graph.add(fb::RelayoutT{.lanes = 0, .to = Type::F32}, before->inputs);
  }
  if (node.as<fb::CastT>() == nullptr || graph[node.outputs[0]].type != Type::F16 ||
      !is_for_layers(graph, node.outputs[0]))
    return std::nullopt;
  if (const auto* relayout = before->as<fb::RelayoutT>())
    return graph.add(fb::RelayoutT{.lanes = relayout->lanes, .to = Type::F16}, before->inputs);
  if (before->as<fb::ImageT>() == nullptr || !fits_halves(*before->as<fb::ImageT>()))
    return std::nullopt;
  fb::ImageT image = *before->as<fb::ImageT>();
  image.type = Type::F16;
  graph.continue_from(*before);
  return graph.add(std::move(image), before->inputs);
}

}  // namespace

void fuse_conversions(Graph& graph) { ir::rewrite(graph, &fused_conversion); }

}  // namespace knap::passes
