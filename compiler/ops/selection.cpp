// Operators whose result's size depends on the data. Each gives padded outputs and then their
// count, which compiler/bounded/ takes over.
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;

constexpr int64_t kMaxUniqueColumns = 256;

template <class Attributes>
std::pair<Term, Term> add_pair(ir::Graph& graph, Attributes attributes, const Values& inputs) {
  fb::OpUnion op;
  op.Set(std::move(attributes));
  const Values outputs = graph.add_node(std::move(op), inputs);
  return {{graph, outputs[0]}, {graph, outputs[1]}};
}

std::pair<Term, Term> find_true(Term x) {
  return add_pair(x.graph(), fb::FindTrueT{}, {x.cast(Type::Bool)});
}

Values non_max_suppression(const SourceNode& node) {
  const auto given = [&](size_t index) {
    return node.has_input(index) && node.shape(index).count() > 0;
  };
  const fb::NonMaxSuppressionT op{
      .max_per_class = given(2) ? std::max<int64_t>(single_integer(node, 2), 0) : 0,
      .center_boxes = node.integer("center_point_box", 0) != 0};
  Values inputs{node.input(0), node.input(1), given(3) ? node.input(3) : ir::scalar(node.graph, 0)};
  if (given(4)) inputs.push_back(node.input(4));
  const auto [selected, count] = add_pair(node.graph, op, inputs);
  return {selected, count};
}

Values non_zero(const SourceNode& node) {
  const Shape& shape = node.shape(0);
  auto [rest, count] = find_true({node, 0});
  // A scalar counts as a list of one, as in ONNX Runtime.
  Values rows(std::max(shape.rank(), 1));
  rest = rest.reshape({1, shape.count()});
  for (int axis = shape.rank() - 1; axis > 0; --axis) {
    const Term size = rest.number(static_cast<double>(std::max<int64_t>(shape[axis], 1)));
    rows[axis] = rest.combine(BinaryKind::Mod, size);
    rest = rest / size;
  }
  rows[0] = rest;
  return {join(node.graph, rows, 0), count};
}

// Without an axis, these operators work on the flattened input.
std::pair<Term, int> input_and_axis(const SourceNode& node) {
  const Term x(node, 0);
  if (!node.has("axis")) return {x.reshape({x.shape().count()}), 0};
  return {x, normalize_axis(node.integer("axis"), x.rank())};
}

Values compress(const SourceNode& node) {
  const auto [x, axis] = input_and_axis(node);
  const auto [kept, count] = find_true({node, 1});
  return {x.gather(kept, axis), count};
}

// Of equal keys the earlier stays first.
Term sorting_order(Term keys) {
  return add_pair(keys.graph(), fb::TopKT{.count = keys.shape()[0]}, {keys}).second;
}

Values unique(const SourceNode& node) {
  ir::Graph& graph = node.graph;
  const auto [x, axis] = input_and_axis(node);
  const int64_t size = x.shape()[axis];
  const int64_t before = x.shape().count(0, axis);
  const int64_t after = x.shape().count(axis + 1, x.rank());
  const int64_t columns = before * after;
  const Term all = positions(graph, size);
  if (size == 0) return {x, all, all, all, all.number(0)};
  require(columns <= kMaxUniqueColumns, "it compares slices of ", columns,
          " values, past the limit of ", kMaxUniqueColumns,
          "; cut the graph before it with --output");
  const Term keys =
      to_ordered(x).reshape({before, size, after}).transpose({0, 2, 1}).reshape({columns, size});
  Term order = all;
  for (int64_t column = columns - 1; column >= 0; --column)
    order = order.gather(sorting_order(keys.slice(0, column, 1).reshape({size}).gather(order)));
  const Term zero = all.number(0);
  const Term one = all.number(1);
  const Term previous = order.gather((all - one).combine(BinaryKind::Max, zero));
  const Term changes = choose(equal(keys.gather(order, 1), keys.gather(previous, 1)), zero, one);
  const Term begins =
      choose(equal(all, zero), one, changes.sum({0}).reshape({size})).combine(BinaryKind::Min, one);
  const auto [starts, count] = find_true(begins);
  const Term end = all.number(static_cast<double>(size));
  const Term next = starts.gather((all + one).combine(BinaryKind::Min, end - one));
  Term counts = choose(less(all + one, count), next, end) - starts;
  Term firsts = order.gather(starts);
  Term inverse =
      (Term(graph, graph.add(fb::AccumulateT{}, {begins})) - one).gather(sorting_order(order));
  if (node.integer("sorted", 1) == 0) {
    const Term by_appearance = sorting_order(choose(less(all, count), firsts, end));
    firsts = firsts.gather(by_appearance);
    counts = counts.gather(by_appearance);
    inverse = sorting_order(by_appearance).gather(inverse);
  }
  return {x.gather(firsts, axis), firsts, inverse, counts, count};
}

}  // namespace

Operators selection_operators() {
  return {
      {"Compress", compress, "a bounded result"},
      {"NonMaxSuppression", non_max_suppression, "a bounded result"},
      {"NonZero", non_zero, "a bounded result"},
      {"Unique", unique, "a bounded result; with an axis, slices of up to 256 values"},
  };
}

}  // namespace knap::ops
