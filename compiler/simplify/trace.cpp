#include "compiler/simplify/trace.h"

namespace knap::simplify {
namespace {

void merge(Fact& fact, ir::Graph& graph, ir::ValueId id) {
  const ir::Value& again = graph[id];
  fact.is_constant = fact.is_constant && ir::same_constant(graph, fact.value, id);
  if (fact.shape && fact.shape->rank() != again.shape.rank()) fact.shape.reset();
  for (int axis = 0; fact.shape && axis < again.shape.rank(); ++axis) {
    if ((*fact.shape)[axis] != again.shape[axis]) (*fact.shape)[axis] = kVaries;
  }
}

}  // namespace

void record(Trace& trace, const onnx::GraphProto& source, const import::Scope& scope,
            const import::Nodes& nodes) {
  ir::Graph& graph = scope.translator().graph;
  GraphTrace& entry = trace[&source];
  entry.nodes = nodes;
  for (const auto& [name, id] : scope.bound()) {
    const bool is_constant = graph[id].is_constant() && !scope.translator().sequences.contains(id);
    const auto [fact, is_new] = entry.facts.emplace(name, Fact{id, is_constant, graph[id].shape});
    if (!is_new) merge(fact->second, graph, id);
  }
}

}  // namespace knap::simplify
