// Operators on single elements.
#include "compiler/import/element_type.h"
#include "compiler/ops/table.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;
using fb::UnaryKind;

template <UnaryKind Kind>
Values function(const SourceNode& node) {
  return {ir::unary(node.graph, node.input(0), Kind)};
}

template <BinaryKind Kind>
Values reduce_inputs(const SourceNode& node) {
  ValueId result = node.input(0);
  for (size_t i = 1; i < node.input_count(); ++i)
    result = ir::binary(node.graph, Kind, result, node.input(i));
  return {result};
}

template <BinaryKind Kind>
Values pair(const SourceNode& node) {
  require(node.opset >= 7 || !node.has("axis"),
          "broadcasting along an axis was dropped in opset 7; export with a later opset");
  return {ir::binary(node.graph, Kind, node.input(0), node.input(1))};
}

Values pow(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const Type type = node.type(1) == Type::F32 ? Type::F32 : node.type(0);
  const ValueId result = ir::binary(graph, BinaryKind::Pow, ir::cast(graph, node.input(0), type),
                                    ir::cast(graph, node.input(1), type));
  return {ir::cast(graph, result, node.type(0))};
}

ValueId clip_between(ir::Graph& graph, ValueId x, std::optional<ValueId> low,
                     std::optional<ValueId> high) {
  const auto lowest = low ? ir::scalar_of(graph, *low) : -ir::kInfinity;
  const auto highest = high ? ir::scalar_of(graph, *high) : ir::kInfinity;
  if (graph[x].type == Type::F32 && lowest && highest)
    return ir::unary(graph, x, UnaryKind::Clip, *lowest, *highest);
  if (low) x = ir::binary(graph, BinaryKind::Max, x, ir::reshape(graph, *low, {}));
  return high ? ir::binary(graph, BinaryKind::Min, x, ir::reshape(graph, *high, {})) : x;
}

Values clip(const SourceNode& node) {
  const auto bound = [&](const char* name, size_t index) -> std::optional<ValueId> {
    if (node.has(name)) return ir::scalar(node.graph, node.real(name), node.type(0));
    // Some exporters leave a bound out by passing an empty tensor.
    return node.has_input(index) && node.shape(index).count() > 0 ? std::optional(node.input(index))
                                                                  : std::nullopt;
  };
  return {clip_between(node.graph, node.input(0), bound("min", 1), bound("max", 2))};
}

Values relu(const SourceNode& node) {
  return {clip_between(node.graph, node.input(0), ir::scalar(node.graph, 0, node.type(0)),
                       std::nullopt)};
}

Values leaky_relu(const SourceNode& node) {
  return {ir::unary(node.graph, node.input(0), UnaryKind::LeakyRelu, node.real("alpha", 0.01F))};
}

Values hard_sigmoid(const SourceNode& node) {
  return {ir::unary(node.graph, node.input(0), UnaryKind::HardSigmoid, node.real("alpha", 0.2F),
                    node.real("beta", 0.5F))};
}

Values cast(const SourceNode& node) {
  const Type to = import::element_type(node.integer("to"));
  return {import::to_working_type(
      node.graph, ir::cast(node.graph, node.input(0), to == Type::F64 ? Type::F32 : to))};
}

Values identity(const SourceNode& node) { return {node.input(0)}; }

Values where(const SourceNode& node) {
  return {ir::select(node.graph, node.input(0), node.input(1), node.input(2))};
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Add", pair<BinaryKind::Add>},
      {"Cast", cast},
      {"Ceil", function<UnaryKind::Ceil>},
      {"Clip", clip},
      {"Div", pair<BinaryKind::Div>},
      {"Equal", pair<BinaryKind::Equal>},
      {"Erf", function<UnaryKind::Erf>},
      {"Exp", function<UnaryKind::Exp>},
      {"Floor", function<UnaryKind::Floor>},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", function<UnaryKind::HardSwish>},
      {"Identity", identity},
      {"LeakyRelu", leaky_relu},
      {"Max", reduce_inputs<BinaryKind::Max>},
      {"Min", reduce_inputs<BinaryKind::Min>},
      {"Mul", pair<BinaryKind::Mul>},
      {"Pow", pow},
      {"Relu", relu},
      {"Sigmoid", function<UnaryKind::Sigmoid>},
      {"Sqrt", function<UnaryKind::Sqrt>},
      {"Sub", pair<BinaryKind::Sub>},
      {"Sum", reduce_inputs<BinaryKind::Add>},
      {"Tanh", function<UnaryKind::Tanh>},
      {"Where", where},
  };
}

}  // namespace knap::ops
