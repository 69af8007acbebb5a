// Operators on single elements.
#include "compiler/import/element_type.h"
#include "compiler/ops/term.h"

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

void require_numpy_broadcast(const SourceNode& node) {
  require(node.opset >= 7 || !node.has("axis"),
          "broadcasting along an axis was dropped in opset 7; export with a later opset");
}

template <BinaryKind Kind>
Values pair(const SourceNode& node) {
  require_numpy_broadcast(node);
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

Values cast(const SourceNode& node) {
  const Type to = import::element_type(node.integer("to"));
  ValueId x = node.input(0);
  if (is_float(to) && node.float_forms().contains(x)) x = node.float_forms().at(x);
  return {import::to_working_type(node.graph,
                                  ir::cast(node.graph, x, to == Type::F64 ? Type::F32 : to))};
}

Values identity(const SourceNode& node) { return {node.input(0)}; }

Values where(const SourceNode& node) {
  return {ir::select(node.graph, node.input(0), node.input(1), node.input(2))};
}

Values cast_like(const SourceNode& node) {
  // FP16 is known only where the value was widened from it. Elsewhere FP32 is the closer answer.
  const ValueId like = node.input(1);
  const bool half = node.type(1) == Type::F32 &&
                    node.graph.produced_by<fb::CastT>(like) != nullptr &&
                    node.graph[node.graph.producer(like)->inputs[0]].type == Type::F16;
  return {Term(node, 0).cast(half ? Type::F16 : node.type(1)).cast(node.type(1))};
}

Values bit_cast(const SourceNode& node) {
  const Type to = import::element_type(node.integer("to"));
  require(!is_float(to) && !is_float(node.type(0)),
          "the bits of floating-point values cannot be reinterpreted; do that outside the model");
  require(element_bytes(to) == element_bytes(node.type(0)), node.type(0), " and ", to,
          " differ in width");
  return {Term(node, 0).cast(to)};
}

template <BinaryKind Kind>
Values swapped_pair(const SourceNode& node) {
  require_numpy_broadcast(node);
  return {Term(node, 1).combine(Kind, {node, 0})};
}

Values mean(const SourceNode& node) {
  const Term sum(node.graph, reduce_inputs<BinaryKind::Add>(node)[0]);
  return {sum / static_cast<double>(node.input_count())};
}

Values mod(const SourceNode& node) {
  return node.integer("fmod", 0) != 0 ? pair<BinaryKind::Fmod>(node) : pair<BinaryKind::Mod>(node);
}

Values bit_shift(const SourceNode& node) {
  const std::string direction = node.text("direction", "");
  require(direction == "LEFT" || direction == "RIGHT", "its direction '", direction,
          "' is unknown");
  return direction == "LEFT" ? pair<BinaryKind::ShiftLeft>(node)
                             : pair<BinaryKind::ShiftRight>(node);
}

// All bits set is also `true`.
Term inverted(Term x) { return x.combine(BinaryKind::Xor, x.number(-1)); }

Values invert(const SourceNode& node) { return {inverted({node, 0})}; }

Values negate(const SourceNode& node) {
  const Term x(node, 0);
  return {x.type() == Type::F32 ? x.apply(UnaryKind::Neg) : x.number(0) - x};
}

Values absolute(const SourceNode& node) {
  const Term x(node, 0);
  if (x.type() == Type::F32) return {x.apply(UnaryKind::Abs)};
  return {choose(less(x, x.number(0)), x.number(0) - x, x)};
}

// For functions whose results on integers are small enough for FP32 to hold.
template <UnaryKind Kind>
Values through_float(const SourceNode& node) {
  return {Term(node, 0).cast(Type::F32).apply(Kind).cast(node.type(0))};
}

Values is_nan(const SourceNode& node) { return {inverted(equal({node, 0}, {node, 0}))}; }

Values is_inf(const SourceNode& node) {
  const Term x(node, 0);
  // Nothing equals NaN.
  const auto matches = [&](const char* flag, float infinity) {
    return equal(x, x.number(node.integer(flag, 1) != 0 ? infinity
                                                        : std::numeric_limits<float>::quiet_NaN()));
  };
  return {matches("detect_positive", ir::kInfinity)
              .combine(BinaryKind::Or, matches("detect_negative", -ir::kInfinity))};
}

Values dropout(const SourceNode& node) {
  const bool trains = node.has_input(2) && single_integer(node, 2) != 0;
  require(!trains || (node.has_input(1) && ir::scalar_of(node.graph, node.input(1)) == 0.F),
          "it is in training mode; export the model in evaluation mode");
  if (!node.wants_output(1)) return {node.input(0)};
  return {node.input(0),
          ir::filled(node.graph, node.shape(0), 1, node.opset < 10 ? node.type(0) : Type::Bool)};
}

}  // namespace

Operators elementwise_operators() {
  return {
      {"Abs", absolute},
      {"Acos", function<UnaryKind::Acos>},
      {"Acosh", function<UnaryKind::Acosh>},
      {"Add", pair<BinaryKind::Add>},
      {"And", pair<BinaryKind::And>},
      {"Asin", function<UnaryKind::Asin>},
      {"Asinh", function<UnaryKind::Asinh>},
      {"Atan", function<UnaryKind::Atan>},
      {"Atanh", function<UnaryKind::Atanh>},
      {"BitCast", bit_cast, "integers and booleans"},
      {"BitShift", bit_shift},
      {"BitwiseAnd", pair<BinaryKind::And>},
      {"BitwiseNot", invert},
      {"BitwiseOr", pair<BinaryKind::Or>},
      {"BitwiseXor", pair<BinaryKind::Xor>},
      {"Cast", cast},
      {"CastLike", cast_like},
      {"Ceil", function<UnaryKind::Ceil>},
      {"Clip", clip},
      {"Cos", function<UnaryKind::Cos>},
      {"Cosh", function<UnaryKind::Cosh>},
      {"Div", pair<BinaryKind::Div>},
      {"Dropout", dropout, "inference only"},
      {"Equal", pair<BinaryKind::Equal>},
      {"Erf", through_float<UnaryKind::Erf>},
      {"Exp", function<UnaryKind::Exp>},
      {"Floor", function<UnaryKind::Floor>},
      {"Greater", swapped_pair<BinaryKind::Less>},
      {"GreaterOrEqual", swapped_pair<BinaryKind::LessOrEqual>},
      {"Identity", identity},
      {"IsInf", is_inf},
      {"IsNaN", is_nan},
      {"Less", pair<BinaryKind::Less>},
      {"LessOrEqual", pair<BinaryKind::LessOrEqual>},
      {"Log", function<UnaryKind::Log>},
      {"Max", reduce_inputs<BinaryKind::Max>},
      {"Mean", mean},
      {"Min", reduce_inputs<BinaryKind::Min>},
      {"Mod", mod},
      {"Mul", pair<BinaryKind::Mul>},
      {"Neg", negate},
      {"Not", invert},
      {"Or", pair<BinaryKind::Or>},
      {"Pow", pow},
      {"Reciprocal", function<UnaryKind::Reciprocal>},
      {"Relu", relu},
      {"Round", function<UnaryKind::Round>},
      {"Sign", through_float<UnaryKind::Sign>},
      {"Sin", function<UnaryKind::Sin>},
      {"Sinh", function<UnaryKind::Sinh>},
      {"Sqrt", function<UnaryKind::Sqrt>},
      {"Sub", pair<BinaryKind::Sub>},
      {"Sum", reduce_inputs<BinaryKind::Add>},
      {"Tan", function<UnaryKind::Tan>},
      {"Where", where},
      {"Xor", pair<BinaryKind::Xor>},
  };
}

}  // namespace knap::ops
