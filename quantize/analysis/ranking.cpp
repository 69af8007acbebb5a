#include "quantize/analysis/ranking.h"

namespace knap::quantize {
namespace {

using ir::ValueId;

bool ranks(const ir::Node& node) {
  const auto* reduce = node.as<fb::ReduceT>();
  return node.as<fb::TopKT>() != nullptr || node.as<fb::NonMaxSuppressionT>() != nullptr ||
         node.as<fb::FindTrueT>() != nullptr ||
         (reduce != nullptr && reduce->kind >= fb::ReduceKind::ArgMax);
}

struct Marks {
  std::set<ValueId> behind_layer, ranked;
};

Marks marks_of(const ir::Graph& graph) {
  Marks marks;
  for (const ir::NodeId id : graph.order()) {
    const ir::Node& node = graph[id];
    const auto reads = [&](const std::set<ValueId>& values) {
      return std::ranges::any_of(node.inputs,
                                 [&](ValueId input) { return values.contains(input); });
    };
    const bool is_layer = node.as<fb::ConvT>() != nullptr;
    if (is_layer || reads(marks.behind_layer))
      marks.behind_layer.insert(node.outputs.begin(), node.outputs.end());
    if (!is_layer && (ranks(node) || reads(marks.ranked)))
      marks.ranked.insert(node.outputs.begin(), node.outputs.end());
  }
  return marks;
}

}  // namespace

ir::Graph with_judged_outputs(ir::Graph graph) {
  const Marks marks = marks_of(graph);
  const auto is_judged = [&](ValueId value) {
    return is_float(graph[value].type) && !marks.ranked.contains(value);
  };
  const std::vector<ir::Port> ports = graph.take_outputs();
  std::set<ValueId> seen;
  for (const ir::Port& port : ports) {
    if (!is_judged(port.value)) continue;
    seen.insert(port.value);
    graph.add_output({output_title(port.name), port.value});
  }
  for (const ir::Port& port : ports) {
    for (std::vector<ValueId> open{port.value}; !open.empty();) {
      const ValueId value = open.back();
      open.pop_back();
      if (!marks.behind_layer.contains(value) || !seen.insert(value).second) continue;
      const ir::Node& node = *graph.producer(value);
      // A gather flattens what it picks from.
      if (!is_judged(value) || (node.as<fb::ReshapeT>() != nullptr &&
                                graph[node.inputs[0]].shape.rank() > graph[value].shape.rank())) {
        open.insert(open.end(), node.inputs.rbegin(), node.inputs.rend());
        continue;
      }
      const std::string& name = graph[value].name.empty() ? node.origin.name : graph[value].name;
      graph.add_output(
          {output_title(port.name) + ", as '" + name + "' before it is picked", value});
    }
  }
  if (graph.outputs().empty()) {
    for (const ir::Port& port : ports) graph.add_output({output_title(port.name), port.value});
  }
  graph.prune();
  return graph;
}

}  // namespace knap::quantize
