#include "compiler/ops/term.h"

#include <numeric>

namespace knap::ops {
namespace {

using fb::BinaryKind;

Term flip_top_bit(Term x) {
  return x.combine(BinaryKind::Xor, {x.graph(), ir::constant<int64_t>(x.graph(), {}, {INT64_MIN})});
}

}  // namespace

Term Term::number(double value) const { return {graph(), ir::scalar(graph(), value, type())}; }
Term Term::cast(Type to) const { return {graph(), ir::cast(graph(), id_, to)}; }
Term Term::reshape(const Shape& to) const { return {graph(), ir::reshape(graph(), id_, to)}; }
Term Term::expand(const Shape& to) const { return {graph(), ir::expand(graph(), id_, to)}; }

Term Term::transpose(const Shape& order) const {
  return {graph(), ir::transpose(graph(), id_, order)};
}

Term Term::slice(int axis, int64_t start, int64_t size) const {
  return {graph(), ir::slice_axis(graph(), id_, axis, start, size)};
}

Term Term::gather(Term indices, int axis) const {
  return {graph(), ir::gather(graph(), id_, indices, axis)};
}

Term Term::along(int axis, int rank) const {
  Shape to = Shape::filled(rank, 1);
  to[axis] = shape().count();
  return reshape(to);
}

Term Term::apply(fb::UnaryKind kind, float alpha, float beta) const {
  return {graph(), ir::unary(graph(), id_, kind, alpha, beta)};
}

Term Term::combine(BinaryKind kind, Term other) const {
  return {graph(), ir::binary(graph(), kind, id_, other)};
}

Term Term::sum(const Integers& axes) const {
  return {graph(), ir::reduce(graph(), fb::ReduceKind::Sum, id_, axes)};
}

Term Term::mean(const Integers& axes) const {
  const Term total = cast(type() == Type::F32 ? Type::F32 : Type::I64).sum(axes);
  const int64_t count = shape().count() / std::max<int64_t>(total.shape().count(), 1);
  return (total / static_cast<double>(count)).cast(type());
}

Term Term::softmax(int axis, bool logarithm) const {
  return {graph(), graph().add(fb::SoftmaxT{.axis = axis, .logarithm = logarithm}, {id_})};
}

Term operator+(Term a, Term b) { return a.combine(BinaryKind::Add, b); }
Term operator-(Term a, Term b) { return a.combine(BinaryKind::Sub, b); }
Term operator*(Term a, Term b) { return a.combine(BinaryKind::Mul, b); }
Term operator/(Term a, Term b) { return a.combine(BinaryKind::Div, b); }
Term operator+(Term a, double b) { return b == 0 ? a : a + a.number(b); }
Term operator*(Term a, double b) { return b == 1 ? a : a * a.number(b); }
Term operator/(Term a, double b) { return b == 1 ? a : a / a.number(b); }
Term less(Term a, Term b) { return a.combine(BinaryKind::Less, b); }
Term equal(Term a, Term b) { return a.combine(BinaryKind::Equal, b); }
Term mat_mul(Term a, Term b) { return {a.graph(), ir::mat_mul(a.graph(), a, b)}; }

Term choose(Term condition, Term chosen, Term otherwise) {
  return {condition.graph(), ir::select(condition.graph(), condition, chosen, otherwise)};
}

Term join(ir::Graph& graph, const Values& parts, int axis) {
  return {graph, ir::concat(graph, parts, axis)};
}

Integers counting(int64_t first, int64_t end) {
  Integers values(std::max<int64_t>(end - first, 0));
  std::iota(values.begin(), values.end(), first);
  return values;
}

Term positions(ir::Graph& graph, int64_t size, int axis, int rank) {
  graph.budget.spend_on_table(size);
  return Term(graph, ir::constant(graph, counting(0, size))).along(axis, rank);
}

Term checked_indices(Term indices, const Integers& sizes) {
  require(!is_float(indices.type()), "its indices are ", indices.type(), ", not integers");
  fb::CheckIndexT check;
  check.sizes = sizes;
  return {indices.graph(), indices.graph().add(std::move(check), {indices.cast(Type::I64)})};
}

Term to_ordered(Term x) {
  if (x.type() == Type::F32) return x;
  return x.type() == Type::U64 ? flip_top_bit(x.cast(Type::I64)) : x.cast(Type::I64);
}

Term from_ordered(Term x, Type type) {
  return (type == Type::U64 ? flip_top_bit(x) : x).cast(type);
}

Term input_of_rank(const SourceNode& node, size_t index, int lowest, int highest) {
  const Term x(node, index);
  require(x.rank() >= lowest, "its input ", index, " has shape ", x.shape(),
          ", but needs at least ", lowest, " dimension(s)");
  require(x.rank() <= highest, "its input ", index, " has shape ", x.shape(),
          ", but may have at most ", highest, " dimension(s)");
  return x;
}

Term input_of_shape(const SourceNode& node, size_t index, const Shape& shape) {
  require(node.shape(index) == shape, "its input ", index, " has shape ", node.shape(index),
          " instead of ", shape);
  return {node, index};
}

Term input_stretching_to(const SourceNode& node, size_t index, const Shape& shape) {
  require(broadcast(node.shape(index), shape) == shape, "its input ", index, " of shape ",
          node.shape(index), " does not broadcast to ", shape);
  return {node, index};
}

void require_unrollable(int64_t steps) {
  constexpr int64_t kMaxSteps = 16384;
  require(steps > 0 && steps <= kMaxSteps, "it has ", steps,
          " steps, but unrolling takes from 1 to the limit of ", kMaxSteps,
          "; choose another length with --input-shape");
}

int64_t single_integer(const SourceNode& node, size_t index) {
  require(node.shape(index).count() == 1, "its input ", index, " must be a single number");
  return node.integers_input(index)[0];
}

}  // namespace knap::ops
