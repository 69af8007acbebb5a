#include "compiler/ir/verify.h"

#include <utility>

namespace knap::ir {

void verify(const Graph& graph) {
  // For each value defined so far, how many reads have been seen.
  std::vector<std::optional<size_t>> counts;
  const auto reads = [&](ValueId value) -> std::optional<size_t>& {
    const auto index = static_cast<size_t>(value);
    if (index >= counts.size()) counts.resize(2 * index + 1);
    return counts[index];
  };
  for (const Port& port : graph.inputs()) reads(port.value) = 0;
  const auto is_defined = [&](ValueId value) {
    return reads(value).has_value() || graph[value].is_constant();
  };
  for (const NodeId id : graph.order()) {
    const Node& node = graph[id];
    in_context(
        [&] { return describe(node); },
        [&] {
          for (const ValueId input : node.inputs) {
            require(is_defined(input), "it reads a value that is not defined before it");
            require(graph[input].readers.contains(id), "it is missing from its input's readers");
            reads(input) = reads(input).value_or(0) + 1;
          }
          require(
              infer_types(node.op, types_of(graph, node.inputs)) == types_of(graph, node.outputs),
              "its outputs break its shape rule");
          for (const ValueId output : node.outputs) {
            require(graph[output].producer == id && !std::exchange(reads(output), 0),
                    "its output has another producer");
          }
        });
  }
  for (const Port& port : graph.outputs())
    require(is_defined(port.value), "output '", port.name, "' is not defined");
  for (size_t index = 0; index < counts.size(); ++index) {
    if (!counts[index]) continue;
    const auto value = static_cast<ValueId>(index);
    require(graph[value].readers.size() == counts[index], "value '", graph[value].name,
            "' has a stale reader");
  }
}

}  // namespace knap::ir
