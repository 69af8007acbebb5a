#include "compiler/partition/layouts.h"

namespace knap::partition {
namespace {

using ir::Graph;
using ir::Node;
using ir::ValueId;

// A first layer's few channels would leave a block nearly empty.
bool may_read_planes(const Graph& graph, const Node* node) {
  const auto* conv = node == nullptr ? nullptr : node->as<fb::ConvT>();
  return conv != nullptr && conv->groups == 1 && node->inputs.size() == 3 &&
         !node->assignment.has_half_tensors() && graph[node->inputs[0]].type == Type::F32 &&
         graph[node->inputs[0]].shape[1] < kLanes;
}

bool is_activation(const Graph& graph, const Node& node, size_t input) {
  if (node.as<fb::ImageT>() != nullptr) return false;
  if (node.as<fb::ConvT>() != nullptr) return input == 0 || input == 3;
  const ir::Value& value = graph[node.inputs[input]];
  return !value.is_constant() || value.shape.count() != 1 || node.as<fb::ConcatT>() != nullptr;
}

// As its readers want it.
int lanes_for_image(const Graph& graph, ValueId image, const HalfScalings& halves) {
  if (may_read_planes(graph, graph.only_reader(image))) return kPlanar;
  const auto takes_halves = [&](ir::NodeId id) {
    return graph[id].assignment.has_half_tensors() &&
           halves.at(graph[id].outputs[0]).inputs[0].is_plain();
  };
  return graph[image].output_uses == 0 && std::ranges::all_of(graph[image].readers, takes_halves)
             ? lanes_of(Type::F16)
             : lanes_of(graph[image].type);
}

// Blocked if an input is so already, and the operator accepts the others so too.
int lanes_like_inputs(const Graph& graph, const Node& node) {
  int lanes = 0;
  for (const ValueId input : node.inputs) lanes = std::max(lanes, lanes_written(graph, input));
  if (lanes == 0) return 0;
  Types types = ir::types_of(graph, node.inputs);
  for (size_t i = 0; i < types.size(); ++i) {
    if (!is_activation(graph, node, i)) continue;
    if (types[i].shape.rank() > 4) return 0;
    types[i] = {types[i].type, with_four_axes(types[i].shape), lanes};
  }
  return takes_blocks(node.op, types) ? lanes : 0;
}

int lanes_for(const Graph& graph, const Node& node, const HalfScalings& halves) {
  const ValueId result = node.outputs[0];
  if (node.assignment.has_half_tensors() || node.as<fb::PackedProductT>() != nullptr)
    return lanes_of(Type::F16);
  if (node.as<fb::ImageT>() != nullptr) return lanes_for_image(graph, result, halves);
  if (op_def(node.op).allows(kBlockedOnly)) return lanes_of(graph[node.inputs[0]].type);
  const auto convolves_it = [&](ir::NodeId id) {
    return graph[id].as<fb::ConvT>() != nullptr && !graph[id].assignment.has_half_tensors();
  };
  // The narrower type is the cheaper one to lay out.
  if (node.as<fb::CastT>() != nullptr && std::ranges::any_of(graph[result].readers, convolves_it))
    return lanes_of(graph[result].type);
  return lanes_like_inputs(graph, node);
}

}  // namespace

void choose_layouts(Graph& graph, const HalfScalings& halves, int int8_lanes) {
  for (const ir::NodeId id : graph.order()) {
    ir::Assignment assignment = graph[id].assignment;
    assignment.lanes = lanes_for(graph, graph[id], halves);
    // Floats are quantised as they lie.
    if (assignment.lanes == kLanes && graph[graph[id].outputs[0]].type == Type::I8 &&
        graph[id].as<fb::QuantizeT>() == nullptr)
      assignment.lanes = int8_lanes;
    graph.assign(id, std::move(assignment));
  }
}

int lanes_written(const Graph& graph, ValueId value) {
  const Node* producer = graph.producer(value);
  return producer == nullptr ? 0 : producer->assignment.lanes;
}

int lanes_read(const Graph& graph, const Node& node, size_t input) {
  if (input == 0 && may_read_planes(graph, &node) &&
      lanes_written(graph, node.inputs[0]) <= kPlanar)
    return kPlanar;
  return is_activation(graph, node, input) ? node.assignment.lanes : 0;
}

}  // namespace knap::partition
