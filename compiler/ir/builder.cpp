#include "compiler/ir/builder.h"

namespace knap::ir {
namespace {

template <class T>
std::vector<T> converted(Graph& graph, ValueId constant) {
  const Value& value = graph[cast(graph, constant, kTypeOf<T>)];
  require(value.is_constant(), "a list of ", value.shape.count(),
          " values is too long to use here");
  graph.budget.spend_steps(value.shape.count(), 16);
  return {value.elements<T>().begin(), value.elements<T>().end()};
}

template <class Index>
bool counts_up(const std::vector<Index>& values) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] != static_cast<Index>(i)) return false;
  }
  return true;
}

}  // namespace

ValueId scalar(Graph& graph, double value, Type type) {
  return cast(graph, constant<double>(graph, {}, {value}), type);
}

ValueId filled(Graph& graph, const Shape& shape, double value, Type type) {
  return expand(graph, scalar(graph, value, type), shape);
}

ValueId zero_bias(Graph& graph, int64_t channels) {
  const TensorType type{Type::F32, {channels}};
  graph.budget.spend_bytes(type.bytes());
  return graph.add_constant(type, allocate(type.bytes()).first);
}

std::vector<int64_t> integers_of(Graph& graph, ValueId constant) {
  return converted<int64_t>(graph, constant);
}

std::vector<float> floats_of(Graph& graph, ValueId constant) {
  return converted<float>(graph, constant);
}

std::optional<float> scalar_of(const Graph& graph, ValueId id) {
  const Value& value = graph[id];
  if (!value.is_constant() || value.type != Type::F32 || value.shape.count() != 1)
    return std::nullopt;
  return value.elements<float>()[0];
}

bool same_constant(Graph& graph, ValueId a, ValueId b) {
  const Value& x = graph[a];
  const Value& y = graph[b];
  if (!x.is_constant() || !y.is_constant() || x.type != y.type || x.shape != y.shape) return false;
  if (x.data == y.data) return true;
  graph.budget.spend_steps(x.bytes() / 4);
  return std::memcmp(x.data.get(), y.data.get(), x.bytes()) == 0;
}

ValueId cast(Graph& graph, ValueId x, Type to) {
  return graph[x].type == to ? x : graph.add(fb::CastT{.to = to}, {x});
}

ValueId reshape(Graph& graph, ValueId x, const Shape& shape) {
  return graph[x].shape == shape ? x : graph.add(fb::ReshapeT{.shape = shape.vector()}, {x});
}

ValueId transpose(Graph& graph, ValueId x, const Shape& order) {
  if (order.rank() == graph[x].shape.rank() && counts_up(order.vector())) return x;
  return graph.add(fb::TransposeT{.order = order.vector()}, {x});
}

ValueId expand(Graph& graph, ValueId x, const Shape& shape) {
  check_shape(shape);
  return graph[x].shape == shape ? x : graph.add(fb::ExpandT{.shape = shape.vector()}, {x});
}

ValueId slice(Graph& graph, ValueId x, const Shape& starts, const Shape& steps,
              const Shape& shape) {
  fb::SliceT op{.starts = starts.vector(), .steps = steps.vector(), .shape = shape.vector()};
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0) op.starts[axis] = 0;
    if (shape[axis] <= 1) op.steps[axis] = 1;
  }
  if (shape == graph[x].shape && Shape(op.steps) == Shape::filled(shape.rank(), 1)) return x;
  return graph.add(std::move(op), {x});
}

ValueId slice_axis(Graph& graph, ValueId x, int axis, int64_t start, int64_t size) {
  require_axis(graph[x], axis);
  Shape shape = graph[x].shape;
  Shape starts = Shape::filled(shape.rank(), 0);
  starts[axis] = start;
  shape[axis] = size;
  return slice(graph, x, starts, Shape::filled(shape.rank(), 1), shape);
}

ValueId concat(Graph& graph, const std::vector<ValueId>& parts, int axis) {
  return parts.size() == 1 ? parts[0] : graph.add(fb::ConcatT{.axis = axis}, parts);
}

ValueId unary(Graph& graph, ValueId x, fb::UnaryKind kind, float alpha, float beta) {
  return graph.add(fb::UnaryT{.function = {kind, alpha, beta}}, {x});
}

ValueId binary(Graph& graph, fb::BinaryKind kind, ValueId a, ValueId b) {
  const Type type = graph[a].type;
  const bool narrow = type == Type::I8 || type == Type::U8 || type == Type::I16 ||
                      type == Type::U16 || type == Type::U32;
  if (!narrow || graph[b].type != type) return graph.add(fb::BinaryT{.kind = kind}, {a, b});
  const ValueId wide =
      graph.add(fb::BinaryT{.kind = kind}, {cast(graph, a, Type::I64), cast(graph, b, Type::I64)});
  return graph[wide].type == Type::Bool ? wide : cast(graph, wide, type);
}

ValueId select(Graph& graph, ValueId condition, ValueId chosen, ValueId otherwise) {
  return graph.add(fb::SelectT{}, {condition, chosen, otherwise});
}

ValueId mat_mul(Graph& graph, ValueId a, ValueId b) {
  const Shape left = graph[a].shape;
  const Shape right = graph[b].shape;
  const Type type = graph[a].type;
  const auto operand = [&](ValueId x, const Shape& shape) {
    return cast(graph, reshape(graph, x, shape), type == Type::F32 ? type : Type::I64);
  };
  const ValueId product =
      graph.add(fb::MatMulT{}, {operand(a, left.rank() == 1 ? Shape{1, left[0]} : left),
                                operand(b, right.rank() == 1 ? Shape{right[0], 1} : right)});
  const Shape& full = graph[product].shape;
  Shape shape = full.part(0, full.rank() - 2);
  if (left.rank() > 1) shape.push_back(full[full.rank() - 2]);
  if (right.rank() > 1) shape.push_back(full.back());
  return reshape(graph, cast(graph, product, type), shape);
}

ValueId reduce(Graph& graph, fb::ReduceKind kind, ValueId x, const std::vector<int64_t>& axes) {
  const Type type = graph[x].type;
  Shape shape = graph[x].shape;
  const auto is_reduced = [&](int axis) { return std::ranges::count(axes, axis) > 0; };
  x = cast(graph, x, type == Type::F32 ? type : Type::I64);
  // Neighbouring axes go in one step.
  for (int end = shape.rank(), first = 0; end > 0; end = std::min(first, end - 1)) {
    for (first = end; first > 0 && is_reduced(first - 1);) --first;
    if (shape.count(first, end) == 1) continue;
    x = reshape(graph, x,
                {shape.count(0, first), shape.count(first, end), shape.count(end, shape.rank())});
    x = graph.add(fb::ReduceT{.kind = kind, .axis = 1}, {x});
    for (int axis = first; axis < end; ++axis) shape[axis] = 1;
  }
  return reshape(graph, cast(graph, x, type), shape);
}

ValueId gather(Graph& graph, ValueId x, ValueId indices, int axis) {
  require(!is_float(graph[indices].type), "its indices are ", graph[indices].type,
          ", not integers");
  return graph.add(fb::GatherT{.axis = axis}, {x, cast(graph, indices, Type::I64)});
}

ValueId remap(Graph& graph, ValueId x, const std::vector<std::vector<int32_t>>& sources,
              uint64_t fill) {
  fb::RemapT op;
  op.fill = fill;
  bool changes = false;
  for (const std::vector<int32_t>& source : sources) {
    const bool same =
        source.empty() ||
        (std::ssize(source) == graph[x].shape[std::ssize(op.axes)] && counts_up(source));
    op.axes.push_back(std::make_unique<fb::AxisMapT>());
    if (!same) op.axes.back()->source = source;
    changes |= !same;
  }
  return changes ? graph.add(std::move(op), {x}) : x;
}

}  // namespace knap::ir
