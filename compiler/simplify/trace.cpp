#include "compiler/simplify/trace.h"

namespace knap::simplify {
namespace {

bool same_constant(const ir::Value& a, const ir::Value& b) {
  return b.is_constant() && a.type == b.type && a.shape == b.shape &&
         (a.data == b.data || std::equal(a.data.get(), a.data.get() + a.bytes(), b.data.get()));
}

void merge(Fact& fact, const ir::Graph& graph, const ir::Value& again) {
  fact.is_constant = fact.is_constant && same_constant(graph[fact.value], again);
  if (fact.shape && fact.shape->rank() != again.shape.rank()) fact.shape.reset();
  for (int axis = 0; fact.shape && axis < again.shape.rank(); ++axis) {
    if ((*fact.shape)[axis] != again.shape[axis]) (*fact.shape)[axis] = kVaries;
  }
}

}  // namespace

void record(Trace& trace, const onnx::GraphProto& source, const import::Scope& scope,
            const import::Nodes& nodes) {
  const ir::Graph& graph = scope.translator().graph;
  GraphTrace& entry = trace[&source];
  entry.nodes = nodes;
  for (const auto& [name, id] : scope.bound()) {
    const auto [fact, is_new] =
        entry.facts.emplace(name, Fact{id, graph[id].is_constant(), graph[id].shape});
    if (!is_new) merge(fact->second, graph, graph[id]);
  }
}

}  // namespace knap::simplify
