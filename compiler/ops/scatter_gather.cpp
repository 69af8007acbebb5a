// Reading and writing by indices that are data, all through positions in the flattened tensor.
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

using fb::ScatterKind;

// The first `axes` axes as rows, and the rest as columns.
Term as_rows(Term x, int axes) {
  return x.reshape({x.shape().count(0, axes), x.shape().count(axes, x.rank())});
}

// Each index replaces its own coordinate on the axis.
Term element_positions(const Shape& data, Term indices, int axis) {
  require(indices.rank() == data.rank(), "its indices ", indices.shape(), " and data ", data,
          " differ in rank");
  const auto stride = [&](int of) { return static_cast<double>(data.count(of + 1, data.rank())); };
  Term base(indices.graph(), ir::scalar(indices.graph(), 0, Type::I64));
  for (int other = 0; other < data.rank(); ++other) {
    if (other == axis) continue;
    const int64_t size = indices.shape()[other];
    require(size <= data[other], "its indices ", indices.shape(), " reach past its data ", data);
    base = base + positions(indices.graph(), size, other, data.rank()) * stride(other);
  }
  return checked_indices(indices, {data[axis]}) * stride(axis) + base;
}

// What index tuples pick: rows of the data, whose first `axes` axes count as one.
struct Picks {
  Term rows;
  int axes;
  Shape shape;
};

Picks tuple_picks(const Shape& data, Term indices, int64_t batch_axes) {
  const Shape& shape = indices.shape();
  const int last = indices.rank() - 1;
  require(batch_axes >= 0 && batch_axes <= last && shape.back() > 0 &&
              batch_axes + shape.back() <= data.rank(),
          "its indices ", shape, " do not fit its data ", data);
  const auto first = static_cast<int>(batch_axes);
  const auto end = static_cast<int>(first + shape.back());
  require(shape.part(0, first) == data.part(0, first), "its indices ", shape, " and data ", data,
          " differ in their batch");
  ir::Graph& graph = indices.graph();
  const Shape sizes = data.part(first, end);
  const Term strides(graph, ir::constant(graph, dense_strides(sizes).vector()));
  Term rows = as_rows((checked_indices(indices, sizes.vector()) * strides).sum({last}), first);
  if (first > 0)
    rows = rows + positions(graph, rows.shape()[0], 0, 2) * static_cast<double>(sizes.count());
  Shape picked = shape.part(0, last);
  picked.append(data.part(end, data.rank()));
  return {rows, end, picked};
}

Term scatter_rows(Term data, int axes, Term rows, Term updates, ScatterKind kind) {
  require(data.type() == updates.type(), "its data are ", data.type(), " and its updates ",
          updates.type());
  const bool compares = kind == ScatterKind::Max || kind == ScatterKind::Min;
  const auto widened = [&](Term x) {
    if (kind == ScatterKind::Replace || x.type() == Type::F32) return x;
    return compares ? to_ordered(x) : x.cast(Type::I64);
  };
  const Term table = as_rows(data, axes);
  const int64_t count = rows.shape().count();
  const Term result(data.graph(),
                    data.graph().add(fb::ScatterT{.kind = kind},
                                     {widened(table), rows.reshape({count}),
                                      widened(updates.reshape({count, table.shape()[1]}))}));
  return (compares ? from_ordered(result, data.type()) : result.cast(data.type()))
      .reshape(data.shape());
}

ScatterKind scatter_kind(const SourceNode& node) {
  const std::string name = node.text("reduction", "none");
  if (name == "add") return ScatterKind::Add;
  if (name == "mul") return ScatterKind::Mul;
  if (name == "max") return ScatterKind::Max;
  if (name == "min") return ScatterKind::Min;
  require(name == "none", "its reduction '", name, "' is unknown");
  return ScatterKind::Replace;
}

Values gather_by_element(const SourceNode& node) {
  const Term data(node, 0);
  return {gather_elements(data, {node, 1}, normalize_axis(node.integer("axis", 0), data.rank()))};
}

Values scatter_by_element(const SourceNode& node) {
  const Term data(node, 0);
  const int axis = normalize_axis(node.integer("axis", 0), data.rank());
  return {scatter_rows(data, data.rank(), element_positions(data.shape(), {node, 1}, axis),
                       input_of_shape(node, 2, node.shape(1)), scatter_kind(node))};
}

Values gather_by_tuple(const SourceNode& node) {
  const Picks picks =
      tuple_picks(node.shape(0), input_of_rank(node, 1, 1), node.integer("batch_dims", 0));
  return {as_rows({node, 0}, picks.axes).gather(picks.rows).reshape(picks.shape)};
}

Values scatter_by_tuple(const SourceNode& node) {
  const Picks picks = tuple_picks(node.shape(0), input_of_rank(node, 1, 1), 0);
  return {scatter_rows({node, 0}, picks.axes, picks.rows, input_of_shape(node, 2, picks.shape),
                       scatter_kind(node))};
}

Values tensor_scatter(const SourceNode& node) {
  const Term cache(node, 0);
  const int axis = normalize_axis(node.integer("axis", -2), cache.rank());
  require(axis > 0, "its axis is the batch");
  const std::string mode = node.text("mode", "linear");
  require(mode == "linear" || mode == "circular", "its mode '", mode, "' is unknown");
  Shape shape = cache.shape();
  shape[axis] = input_of_rank(node, 1, cache.rank(), cache.rank()).shape()[axis];
  Term places = positions(node.graph, shape[axis], axis, axis + 1);
  if (node.has_input(2)) places = places + input_of_shape(node, 2, {shape[0]}).along(0, axis + 1);
  if (mode == "circular") {
    places = places.combine(fb::BinaryKind::Mod,
                            places.number(static_cast<double>(cache.shape()[axis])));
  }
  const Term rows = element_positions(cache.shape().part(0, axis + 1),
                                      places.expand(shape.part(0, axis + 1)), axis);
  return {
      scatter_rows(cache, axis + 1, rows, input_of_shape(node, 1, shape), ScatterKind::Replace)};
}

Values reverse_sequence(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 2);
  const int time = normalize_axis(node.integer("time_axis", 0), 2);
  require(node.integer("batch_axis", 1) == 1 - time, "its time and batch axes must be 0 and 1");
  const Term lengths = input_of_shape(node, 1, {x.shape()[1 - time]}).along(1 - time, 2);
  const Term steps = positions(node.graph, x.shape()[time], time, 2);
  const Term sources = choose(less(steps, lengths), lengths - (steps + 1), steps);
  return {as_rows(x, 2)
              .gather(element_positions(x.shape().part(0, 2), sources, time))
              .reshape(x.shape())};
}

}  // namespace

Term gather_elements(Term data, Term indices, int axis) {
  return data.reshape({data.shape().count()})
      .gather(element_positions(data.shape(), indices, axis));
}

Operators scatter_gather_operators() {
  return {
      {"GatherElements", gather_by_element},   {"GatherND", gather_by_tuple},
      {"ReverseSequence", reverse_sequence},   {"Scatter", scatter_by_element},
      {"ScatterElements", scatter_by_element}, {"ScatterND", scatter_by_tuple},
      {"TensorScatter", tensor_scatter},
  };
}

}  // namespace knap::ops
