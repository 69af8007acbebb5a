#include "compiler/ir/rewrite.h"

namespace knap::ir {

void rewrite(Graph& graph, Rule rule) {
  for (const NodeId id : graph.order()) {
    const Node& node = graph[id];
    if (node.outputs.empty()) continue;
    graph.continue_from(node);
    const auto replacement =
        in_context([&] { return describe(node); }, [&] { return rule(graph, node); });
    if (replacement) graph.replace(node.outputs[0], *replacement);
  }
  graph.prune();
}

Rebuilder::Rebuilder(const Graph& source, bool copy_inputs) : source_(source) {
  graph.metadata = source.metadata;
  graph.budget = source.budget;
  if (!copy_inputs) return;
  for (const Port& port : source.inputs())
    bind(port.value, graph.add_input(port, source[port.value]));
}

ValueId Rebuilder::operator()(ValueId source) {
  if (!values_.contains(source) && source_[source].is_constant()) {
    bind(source, graph.add_constant(source_[source], source_[source].data));
  }
  return values_.at(source);
}

void Rebuilder::bind(ValueId source, ValueId value) {
  values_[source] = value;
  graph.take_over(value, source_[source]);
}

void Rebuilder::copy(const Node& node, const fb::OpUnion& op, const std::vector<ValueId>& inputs) {
  graph.continue_from(node);
  const std::vector<ValueId> outputs = graph.add_node(op, inputs);
  for (size_t i = 0; i < outputs.size(); ++i) bind(node.outputs[i], outputs[i]);
}

void Rebuilder::copy(const Node& node) {
  std::vector<ValueId> inputs = node.inputs;
  for (ValueId& input : inputs) input = (*this)(input);
  copy(node, node.op, inputs);
}

Graph Rebuilder::finish(FunctionRef<ValueId(ValueId)> output_for) {
  for (Port port : source_.outputs()) {
    port.value = output_for(port.value);
    graph.add_output(port);
  }
  graph.prune();
  return std::move(graph);
}

Graph Rebuilder::finish() {
  return finish([&](ValueId value) { return (*this)(value); });
}

}  // namespace knap::ir
