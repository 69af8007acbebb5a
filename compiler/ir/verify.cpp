#include "compiler/ir/verify.h"

#include <unordered_map>

namespace knap::ir {

void verify(const Graph& graph) {
  // For each value defined so far, how many reads have been seen.
  std::unordered_map<ValueId, size_t> reads;
  for (const Port& port : graph.inputs()) reads[port.value] = 0;
  const auto is_defined = [&](ValueId value) {
    return reads.contains(value) || graph[value].is_constant();
  };
  for (const NodeId id : graph.order()) {
    const Node& node = graph[id];
    in_context(
        [&] { return join_text("node '", node.origin.name, "'"); },
        [&] {
          for (const ValueId input : node.inputs) {
            require(is_defined(input), "it reads a value that is not defined before it");
            require(graph[input].readers.contains(id), "it is missing from its input's readers");
            ++reads[input];
          }
          require(
              infer_types(node.op, types_of(graph, node.inputs)) == types_of(graph, node.outputs),
              "its outputs break its shape rule");
          for (const ValueId output : node.outputs) {
            require(graph[output].producer == id && reads.emplace(output, 0).second,
                    "its output has another producer");
          }
        });
  }
  for (const Port& port : graph.outputs())
    require(is_defined(port.value), "output '", port.name, "' is not defined");
  for (const auto& [value, count] : reads) {
    require(graph[value].readers.size() == count, "value '", graph[value].name,
            "' has a stale reader");
  }
}

}  // namespace knap::ir
