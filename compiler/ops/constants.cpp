// Operators that make values from nothing, or from shapes.
#include <cmath>

#include "compiler/import/element_type.h"
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

Values constant(const SourceNode& node) {
  if (node.has("value_int"))
    return {ir::constant<int64_t>(node.graph, {}, {node.integer("value_int")})};
  if (node.has("value_ints")) return {ir::constant(node.graph, node.integers("value_ints"))};
  if (node.has("value_float")) return {ir::scalar(node.graph, node.real("value_float"))};
  if (node.has("value_floats")) return {ir::constant(node.graph, node.reals("value_floats"))};
  return {node.tensor(node.has("sparse_value") ? "sparse_value" : "value")};
}

Values constant_of_shape(const SourceNode& node) {
  const ValueId value = node.has("value") ? node.tensor("value") : ir::scalar(node.graph, 0);
  return {ir::expand(node.graph, ir::reshape(node.graph, value, {}), node.integers_input(0))};
}

Values shape(const SourceNode& node) {
  const Shape& dims = node.shape(0);
  const auto bound = [&](int64_t index) {
    return static_cast<int>(
        std::clamp<int64_t>(index < 0 ? index + dims.rank() : index, 0, dims.rank()));
  };
  const int start = bound(node.integer("start", 0));
  return {ir::constant(
      node.graph,
      dims.part(start, std::max(start, bound(node.integer("end", dims.rank())))).vector())};
}

Values size(const SourceNode& node) {
  return {ir::constant<int64_t>(node.graph, {}, {node.shape(0).count()})};
}

template <class T>
ValueId count_up(const SourceNode& node, const std::array<std::vector<T>, 3>& bounds) {
  for (const auto& bound : bounds)
    require(bound.size() == 1, "its start, limit and step must be single numbers");
  const auto [start, limit, step] =
      std::array<double, 3>{static_cast<double>(bounds[0][0]), static_cast<double>(bounds[1][0]),
                            static_cast<double>(bounds[2][0])};
  const double length = std::ceil((limit - start) / step);
  require(step != 0 && !std::isnan(length), "its start, limit and step give no length");
  const auto count = static_cast<int64_t>(std::clamp(length, 0.0, 0x1p62));
  node.graph.budget.spend_on_table(count);
  std::vector<T> values(count);
  // Integers wrap, where the length was rounded up.
  using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] =
        i == 0 ? bounds[0][0]
               : static_cast<T>(static_cast<Sum>(values[i - 1]) + static_cast<Sum>(bounds[2][0]));
  }
  return ir::cast(node.graph, ir::constant(node.graph, values), node.type(0));
}

Values range(const SourceNode& node) {
  if (node.type(0) == Type::F32)
    return {
        count_up<float>(node, {node.floats_input(0), node.floats_input(1), node.floats_input(2)})};
  return {count_up<int64_t>(
      node, {node.integers_input(0), node.integers_input(1), node.integers_input(2)})};
}

Values eye_like(const SourceNode& node) {
  const Shape& dims = input_of_rank(node, 0, 2, 2).shape();
  const Type type = node.has("dtype") ? import::element_type(node.integer("dtype")) : node.type(0);
  const Term diagonals = positions(node.graph, dims[1]) - positions(node.graph, dims[0], 0, 2);
  const Term chosen = diagonals.number(static_cast<double>(node.integer("k", 0)));
  return {equal(diagonals, chosen).cast(is_float(type) ? Type::F32 : type)};
}

}  // namespace

Operators constant_operators() {
  return {
      {"Constant", constant}, {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},  {"Range", range},
      {"Shape", shape},       {"Size", size},
  };
}

}  // namespace knap::ops
