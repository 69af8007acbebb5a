#include "quantize/rewrite/parts.h"

#include "compiler/passes/match.h"

namespace knap::quantize {
namespace {

using ir::ValueId;

// Finding the parts takes a copy of the tensor, and of each view.
constexpr int64_t kMaxCopiedElements = 1 << 25;

bool is_view(const ir::Node* node) { return node != nullptr && op_def(node->op).view != nullptr; }

bool can_have_parts(const ir::Graph& graph, const Region& region, ValueId value) {
  const auto* conv = graph.produced_by<fb::ConvT>(value);
  const int64_t count = graph[value].shape.count();
  return conv != nullptr && !passes::has_activation(*conv) && !region.feeds_convolution(value) &&
         count > 0 && count <= kMaxCopiedElements;
}

bool only_viewed(const ir::Graph& graph, ValueId value) {
  return graph[value].output_uses == 0 &&
         std::ranges::all_of(graph[value].readers,
                             [&](ir::NodeId id) { return is_view(&graph[id]); });
}

// The last views of a value: those that something computes with.
std::vector<ValueId> used_views(const ir::Graph& graph, ValueId value) {
  std::vector<ValueId> used;
  for (std::vector<ValueId> pending{value}; !pending.empty();) {
    const ValueId next = pending.back();
    pending.pop_back();
    if (!only_viewed(graph, next)) {
      used.push_back(next);
      continue;
    }
    for (const ir::NodeId id : graph[next].readers) pending.push_back(graph[id].outputs[0]);
  }
  return used;
}

// Takes the views of a tensor that holds each element's channel.
std::optional<Parts> parts_of(const ir::Graph& graph, ValueId result) {
  Parts parts{used_views(graph, result)};
  const Shape& shape = graph[result].shape;
  if (parts.values.size() < 2 || std::ssize(parts.values) > shape[1]) return std::nullopt;
  std::vector<int32_t> channels;
  for (int64_t plane = 0; plane < shape.count(0, 2); ++plane)
    channels.insert(channels.end(), shape.count(2, 4), static_cast<int32_t>(plane % shape[1]));
  std::vector<std::optional<size_t>> owners(shape[1]);
  ir::Graph scratch;
  int64_t copied = shape.count();
  std::map<ValueId, ValueId> traced{{result, ir::constant(scratch, shape, channels)}};
  for (size_t part = 0; part < parts.values.size(); ++part) {
    std::vector<const ir::Node*> path;
    for (ValueId at = parts.values[part]; !traced.contains(at); at = path.back()->inputs[0])
      path.push_back(graph.producer(at));
    for (auto view = path.rbegin(); view != path.rend(); ++view) {
      copied += graph[(*view)->outputs[0]].shape.count();
      if (copied > kMaxCopiedElements) return std::nullopt;
      traced[(*view)->outputs[0]] =
          scratch.add_node((*view)->op, {traced.at((*view)->inputs[0])})[0];
    }
    for (const int32_t channel : scratch[traced.at(parts.values[part])].elements<int32_t>()) {
      if (owners[channel].value_or(part) != part) return std::nullopt;
      owners[channel] = part;
    }
  }
  for (const auto& owner : owners) parts.of_channel.push_back(owner.value_or(0));
  return parts;
}

}  // namespace

void slice_before_functions(ir::Graph& graph) {
  const Region region(graph);
  ir::rewrite(graph, [&](ir::Graph& edited, const ir::Node& node) -> passes::Replacement {
    if (!is_view(&node) || edited.produced_by<fb::UnaryT>(node.inputs[0]) == nullptr ||
        !only_viewed(edited, node.inputs[0]))
      return std::nullopt;
    const ir::Node& function = *edited.producer(node.inputs[0]);
    ValueId source = function.inputs[0];
    while (is_view(edited.producer(source))) source = edited.producer(source)->inputs[0];
    if (!can_have_parts(edited, region, source)) return std::nullopt;
    const ValueId view = edited.add_node(node.op, {function.inputs[0]})[0];
    if (const std::string& name = edited[node.outputs[0]].name; !name.empty())
      edited.set_name(view, name + " before " + function.origin.name);
    return edited.add_node(function.op, {view})[0];
  });
}

std::map<ValueId, Parts> find_parts(const ir::Graph& graph) {
  const Region region(graph);
  std::map<ValueId, Parts> all;
  for (const ir::NodeId id : graph.order()) {
    const ValueId result = graph[id].outputs[0];
    if (!can_have_parts(graph, region, result)) continue;
    if (auto parts = parts_of(graph, result)) all[result] = std::move(*parts);
  }
  return all;
}

std::vector<ValueId> part_values(const ir::Graph& graph) {
  std::vector<ValueId> values;
  for (const auto& [result, parts] : find_parts(graph))
    values.insert(values.end(), parts.values.begin(), parts.values.end());
  return values;
}

}  // namespace knap::quantize
