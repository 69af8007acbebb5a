#include "compiler/ir/verify.h"

#include <cmath>
#include <utility>

namespace knap::ir {
namespace {

bool is_scale(float scale) { return std::isfinite(scale) && scale != 0; }

void verify_meaning(const Value& value) {
  const Quant& quant = value.quant;
  const auto fits = [&](const std::vector<float>& list) {
    return list.size() == 1 || (value.shape.rank() > 1 && std::ssize(list) == value.shape[1]);
  };
  require(quant.empty() || value.type == Type::I8 || value.type == Type::F16, "its ", value.type,
          " value has a scale");
  require(quant.empty() || (fits(quant.scales) && fits(quant.zeros)),
          "its scales do not fit the channels of ", value);
  require(std::ranges::all_of(quant.scales, is_scale), "it has a scale of zero, infinity or NaN");
  require(!value.pin || value.type == Type::F32, "its ", value.type, " value is pinned");
  require(value.sum_units.empty() ||
              (value.is_constant() && value.type == Type::I8 && value.shape.rank() == 4 &&
               std::ssize(value.sum_units) == value.shape[0] && quant.empty()),
          "it has units of a sum that do not fit ", value);
}

void verify_meanings(const Graph& graph, const Node& node) {
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const ValueId value : *values) verify_meaning(graph[value]);
  }
  const auto* conv = node.as<fb::ConvT>();
  if (conv == nullptr || graph[node.outputs[0]].type != Type::I8 || conv->requant != nullptr ||
      conv->npu_requant != nullptr)
    return;
  require(!graph[node.inputs[1]].sum_units.empty() && !graph[node.outputs[0]].quant.empty(),
          "it is INT8, but has neither scales nor arithmetic");
}

}  // namespace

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
          verify_meanings(graph, node);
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
