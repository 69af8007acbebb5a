// The two ways in which passes change a graph.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::ir {

// In place. A rule sees each node in order, and may add nodes and give a value of the same type to
// stand for the node's first output. Nodes that it added in vain are dropped.
using Rule = FunctionRef<std::optional<ValueId>(Graph& graph, const Node& node)>;
void rewrite(Graph& graph, Rule rule);

// Into a new graph, for passes that change the types of values.
class Rebuilder {
 public:
  // Starts with the metadata, and unless told otherwise with the inputs.
  explicit Rebuilder(const Graph& source, bool copy_inputs = true);

  // What stands for a source value. Constants are carried over on first use.
  ValueId operator()(ValueId source);
  void bind(ValueId source, ValueId value);
  // Adds `op` as the node's counterpart, on these inputs.
  void copy(const Node& node, const fb::OpUnion& op, const std::vector<ValueId>& inputs);
  void copy(const Node& node);
  Graph finish(FunctionRef<ValueId(ValueId)> output_for);
  Graph finish();
  const Counterparts& counterparts() const { return values_; }

  Graph graph;

 private:
  const Graph& source_;
  Counterparts values_;
};

}  // namespace knap::ir
