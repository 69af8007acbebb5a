#include "compiler/ir/graph.h"

#include "compiler/ir/fold.h"

namespace knap::ir {

Types types_of(const Graph& graph, const std::vector<ValueId>& values) {
  Types types;
  for (const ValueId value : values) types.push_back(graph[value]);
  return types;
}

const Node* Graph::only_reader(ValueId id) const {
  const Value& value = (*this)[id];
  return value.readers.size() == 1 && value.output_uses == 0 ? &(*this)[*value.readers.begin()]
                                                             : nullptr;
}

const Node* Graph::producer(ValueId id) const {
  const Value& value = (*this)[id];
  return value.producer ? &(*this)[*value.producer] : nullptr;
}

std::vector<NodeId> Graph::order() const {
  // The edges are copied out in one sweep, as following them through a large graph's nodes and
  // values misses the cache at every step.
  std::vector<size_t> first_edge{0};
  std::vector<size_t> sources;
  std::vector<size_t> positions;
  for (const Node& node : nodes_) {
    for (const ValueId input : node.inputs) {
      if (const auto source = (*this)[input].producer)
        sources.push_back(static_cast<size_t>(*source));
    }
    first_edge.push_back(sources.size());
    positions.push_back(node.origin.position);
  }
  std::vector<NodeId> sorted;
  std::vector<bool> seen(nodes_.size());
  std::vector<std::pair<size_t, size_t>> stack;
  const auto enter = [&](size_t id) {
    if (!seen[id]) stack.emplace_back(id, first_edge[id]);
    seen[id] = true;
  };
  // Depth first, without recursion, as graphs can be very deep.
  const auto visit = [&](NodeId root) {
    for (enter(static_cast<size_t>(root)); !stack.empty();) {
      auto& [id, edge] = stack.back();
      if (edge < first_edge[id + 1]) {
        enter(sources[edge++]);
      } else {
        sorted.push_back(static_cast<NodeId>(id));
        stack.pop_back();
      }
    }
  };
  for (const Port& port : outputs_) {
    if (const auto source = (*this)[port.value].producer) visit(*source);
  }
  std::vector<NodeId> needed = std::exchange(sorted, {});
  std::ranges::sort(needed, {},
                    [&](NodeId id) { return std::pair(positions[static_cast<size_t>(id)], id); });
  seen.assign(nodes_.size(), false);
  for (const NodeId id : needed) visit(id);
  return sorted;
}

ValueId Graph::add_value(const TensorType& type) {
  check_type(type);
  budget.spend_value();
  values_.push_back({type});
  return static_cast<ValueId>(values_.size() - 1);
}

ValueId Graph::add_input(Port port, const TensorType& type) {
  port.value = add_value(type);
  set_name(port.value, port.name);
  return inputs_.emplace_back(std::move(port)).value;
}

void Graph::add_output(Port port) {
  outputs_.push_back(std::move(port));
  set_output(outputs_.size() - 1, outputs_.back().value);
}

std::vector<Port> Graph::take_outputs() {
  for (const Port& port : outputs_) edit(port.value).output_uses = 0;
  output_numbers_.clear();
  return std::exchange(outputs_, {});
}

void Graph::set_output(size_t number, ValueId value) {
  outputs_[number].value = value;
  output_numbers_[value].push_back(number);
  ++edit(value).output_uses;
}

ValueId Graph::add_constant(const TensorType& type, Data data) {
  const ValueId id = add_value(type);
  edit(id).data = std::move(data);
  return id;
}

std::vector<ValueId> Graph::add_node(fb::OpUnion op, std::vector<ValueId> inputs) {
  const Types types = infer_types(op, types_of(*this, inputs));
  std::vector<ValueId> outputs;
  for (const TensorType& type : types) outputs.push_back(add_value(type));
  if (const auto folded = fold(*this, op, inputs, types)) {
    for (size_t i = 0; i < outputs.size(); ++i) edit(outputs[i]).data = (*folded)[i];
    return outputs;
  }
  link(std::move(op), std::move(inputs), outputs);
  return outputs;
}

void Graph::link(fb::OpUnion op, std::vector<ValueId> inputs, const std::vector<ValueId>& outputs) {
  budget.spend_bytes(std::ssize(origin_.name));
  const auto id = static_cast<NodeId>(nodes_.size());
  for (const ValueId input : inputs) edit(input).readers.insert(id);
  for (const ValueId output : outputs) edit(output).producer = id;
  nodes_.push_back({std::move(op), std::move(inputs), outputs, origin_, assignment_});
}

void Graph::separate_outputs() {
  output_numbers_.clear();
  for (size_t number = 0; number < outputs_.size(); ++number) {
    const Port& port = outputs_[number];
    Value& value = edit(port.value);
    if (--value.output_uses == 0 && value.producer) {
      set_output(number, port.value);
      continue;
    }
    fb::OpUnion copy;
    copy.Set(fb::ReshapeT{.shape = value.shape.vector()});
    const ValueId separate = add_value(value);
    set_origin({port.name, SIZE_MAX});
    link(std::move(copy), {port.value}, {separate});
    set_output(number, separate);
  }
}

void Graph::add_sources(ValueId value, const SourceNodes& sources) {
  if (const auto producer = (*this)[value].producer)
    nodes_[static_cast<size_t>(*producer)].origin.sources.add(sources);
}

void Graph::take_over(ValueId id, const Value& from) {
  Value& value = edit(id);
  if (value.name.empty()) value.name = from.name;
  if (!value.reference) value.reference = from.reference;
  if (value.type != from.type) return;
  if (value.quant.empty()) value.quant = from.quant;
  if (!value.pin) value.pin = from.pin;
  if (value.sum_units.empty()) value.sum_units = from.sum_units;
}

void Graph::mark_as_reference() {
  for (size_t id = 0; id < values_.size(); ++id) values_[id].reference = {static_cast<ValueId>(id)};
}

void Graph::replace(ValueId from, ValueId to) {
  if (from == to) return;
  Value& old = edit(from);
  Value& value = edit(to);
  take_over(to, old);
  for (auto reader = old.readers.begin(); reader != old.readers.end();
       reader = old.readers.upper_bound(*reader))
    std::ranges::replace(nodes_[static_cast<size_t>(*reader)].inputs, from, to);
  value.readers.merge(old.readers);
  if (std::exchange(old.output_uses, 0) > 0) {
    const auto numbers = output_numbers_.extract(from);
    for (const size_t number : numbers.mapped()) set_output(number, to);
  }
  SourceNodes removed;
  if (old.producer) remove_if_unused(*old.producer, &removed);
  add_sources(to, removed);
}

void Graph::set_input(const Node& node, size_t input, ValueId value) {
  const NodeId id = (*this)[node.outputs[0]].producer.value();
  std::multiset<NodeId>& readers = edit(node.inputs[input]).readers;
  readers.erase(readers.find(id));
  edit(value).readers.insert(id);
  nodes_[static_cast<size_t>(id)].inputs[input] = value;
}

void Graph::drop_nodes_since(size_t count) {
  for (size_t id = count; id < nodes_.size(); ++id) {
    nodes_[id].outputs.clear();
    for (const ValueId input : std::exchange(nodes_[id].inputs, {}))
      edit(input).readers.erase(static_cast<NodeId>(id));
  }
}

bool Graph::is_unused(ValueId id) const {
  return (*this)[id].readers.empty() && (*this)[id].output_uses == 0;
}

void Graph::remove_if_unused(NodeId first, SourceNodes* removed) {
  for (std::vector<NodeId> pending{first}; !pending.empty();) {
    const NodeId id = pending.back();
    pending.pop_back();
    Node& node = nodes_[static_cast<size_t>(id)];
    if (!std::ranges::all_of(node.outputs, [&](ValueId output) { return is_unused(output); }))
      continue;
    node.outputs.clear();
    const SourceNodes sources = std::exchange(node.origin.sources, {});
    if (removed != nullptr) removed->add(sources);
    for (const ValueId input : std::exchange(node.inputs, {})) {
      Value& value = edit(input);
      value.readers.erase(value.readers.find(id));
      if (!is_unused(input)) continue;
      value.data = nullptr;
      if (value.producer) pending.push_back(*value.producer);
    }
  }
}

void Graph::prune() {
  for (size_t id = 0; id < nodes_.size(); ++id) remove_if_unused(static_cast<NodeId>(id));
  for (size_t id = 0; id < values_.size(); ++id) {
    if (is_unused(static_cast<ValueId>(id))) values_[id].data = nullptr;
  }
}

}  // namespace knap::ir
