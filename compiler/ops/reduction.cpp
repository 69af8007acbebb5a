// Operators that sum up, rank or run along axes.
#include "compiler/ops/term.h"
#include "runtime/ops/window.h"

namespace knap::ops {
namespace {

using fb::ReduceKind;
using fb::UnaryKind;

Shape without_axes(const Shape& shape, const Integers& axes) {
  Shape kept;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) kept.push_back(shape[axis]);
  }
  return kept;
}

Term keep_or_drop(const SourceNode& node, Term result, const Integers& axes) {
  return node.integer("keepdims", 1) != 0 ? result
                                          : result.reshape(without_axes(result.shape(), axes));
}

// `Since` is the opset in which the axes became an input.
template <Term (*Formula)(Term, const Integers&), int Since = 18>
Values reduction(const SourceNode& node) {
  const Term x(node, 0);
  const bool empty_input = node.has_input(1) && node.shape(1).count() == 0;
  Integers axes = empty_input ? Integers{} : node.integers_or_input("axes", 1, Since);
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  if (axes.empty() && node.integer("noop_with_empty_axes", 0) == 0) axes = counting(0, x.rank());
  return {keep_or_drop(node, Formula(x, axes).cast(x.type()), axes)};
}

Term sum(Term x, const Integers& axes) { return x.sum(axes); }

// Over a feature map it is a pool, which stays in the layout of the convolutions around it.
Term mean(Term x, const Integers& axes) {
  const Shape shape = x.shape();
  if (x.rank() != 4 || x.type() != Type::F32 ||
      !std::ranges::is_permutation(axes, Integers{2, 3}) || shape.count() == 0 ||
      std::max(shape[2], shape[3]) > kMaxWindowValue)
    return x.mean(axes);
  return {x.graph(), x.graph().add(fb::PoolT{.kind = fb::PoolKind::Average,
                                             .kernel = {shape[2], shape[3]},
                                             .strides = {1, 1},
                                             .dilations = {1, 1},
                                             .pads = {0, 0, 0, 0},
                                             .output = {1, 1}},
                                   {x})};
}

Term sum_square(Term x, const Integers& axes) { return (x * x).sum(axes); }

Term product(Term x, const Integers& axes) {
  return {x.graph(), ir::reduce(x.graph(), ReduceKind::Product, x, axes)};
}

// What the maximum or minimum of no integers is: the type's value at the other end.
Term far_end(Term x, ReduceKind kind) {
  const Type type = x.type();
  const bool is_signed =
      type == Type::I8 || type == Type::I16 || type == Type::I32 || type == Type::I64;
  const int64_t lowest = is_signed ? INT64_MIN >> (64 - 8 * element_bytes(type)) : 0;
  const int64_t value = kind == ReduceKind::Max ? lowest : ~lowest;
  return Term(x.graph(), ir::constant<int64_t>(x.graph(), {}, {value})).cast(type);
}

template <ReduceKind Kind>
Term extreme(Term x, const Integers& axes) {
  const Term result(x.graph(), ir::reduce(x.graph(), Kind, to_ordered(x), axes));
  if (x.shape().count() == 0 && x.type() != Type::F32)
    return far_end(x, Kind).expand(result.shape());
  return from_ordered(result, x.type());
}

Term l1(Term x, const Integers& axes) {
  if (x.type() == Type::F32) return x.apply(UnaryKind::Abs).sum(axes);
  return choose(less(x, x.number(0)), x.number(0) - x, x).sum(axes);
}

Term l2(Term x, const Integers& axes) {
  return sum_square(x.cast(Type::F32), axes).apply(UnaryKind::Sqrt);
}

Term log_sum(Term x, const Integers& axes) {
  return x.cast(Type::F32).sum(axes).apply(UnaryKind::Log);
}

Term log_sum_exp(Term x, const Integers& axes) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  x = x.cast(Type::F32);
  // The shift avoids overflow, and must be finite, as infinity minus itself is NaN.
  const Term shift = extreme<ReduceKind::Max>(x, axes).apply(UnaryKind::Clip, -kLargest, kLargest);
  return log_sum((x - shift).apply(UnaryKind::Exp), axes) + shift;
}

Term position_of(ReduceKind kind, Term x, int axis) {
  return {x.graph(), x.graph().add(fb::ReduceT{.kind = kind, .axis = axis}, {to_ordered(x)})};
}

template <ReduceKind First, ReduceKind Last>
Values arg_extreme(const SourceNode& node) {
  const Term x(node, 0);
  const int axis = normalize_axis(node.integer("axis", 0), x.rank());
  const ReduceKind kind = node.integer("select_last_index", 0) != 0 ? Last : First;
  return {keep_or_drop(node, position_of(kind, x, axis), {axis})};
}

Values hardmax(const SourceNode& node) {
  Term x(node, 0);
  int axis = normalize_axis(node.integer("axis", node.opset < 13 ? 1 : -1), x.rank());
  if (node.opset < 13) {
    x = x.reshape({x.shape().count(0, axis), x.shape().count(axis, x.rank())});
    axis = 1;
  }
  const Term chosen = equal(position_of(ReduceKind::ArgMax, x, axis),
                            positions(node.graph, x.shape()[axis], axis, x.rank()));
  return {chosen.cast(x.type()).reshape(node.shape(0))};
}

template <bool Product>
Values accumulate(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 1).cast(node.type(0) == Type::F32 ? Type::F32 : Type::I64);
  const auto along = [&](int axis) {
    const fb::AccumulateT op{.axis = axis,
                             .product = Product,
                             .exclusive = node.integer("exclusive", 0) != 0,
                             .reverse = node.integer("reverse", 0) != 0};
    return Term(node.graph, node.graph.add(op, {x})).cast(node.type(0));
  };
  if (node.graph[node.input(1)].is_constant())
    return {along(normalize_axis(single_integer(node, 1), x.rank()))};
  // An axis that is data picks one of all the possible results.
  Values results;
  for (int axis = 0; axis < x.rank(); ++axis)
    results.push_back(along(axis).reshape({1, x.shape().count()}));
  return {join(node.graph, results, 0).gather({node, 1}).reshape(x.shape())};
}

Values top_k(const SourceNode& node) {
  const Term x(node, 0);
  fb::OpUnion op;
  op.Set(fb::TopKT{.axis = normalize_axis(node.integer("axis", -1), x.rank()),
                   .count = node.opset < 10 ? node.integer("k") : single_integer(node, 1),
                   .largest = node.integer("largest", 1) != 0});
  const Values found = node.graph.add_node(std::move(op), {to_ordered(x)});
  return {from_ordered({node.graph, found[0]}, x.type()), found[1]};
}

Term likelihood_loss(const SourceNode& node, Term scores) {
  const Shape shape = without_axes(scores.shape(), {1});
  Term labels = input_of_shape(node, 1, shape).cast(Type::I64);
  Term ignored = labels.number(0).cast(Type::Bool);
  if (node.has("ignore_index")) {
    ignored =
        equal(labels,
              {node.graph, ir::constant<int64_t>(node.graph, {}, {node.integer("ignore_index")})});
    labels = choose(ignored, labels.number(0), labels);
  }
  Shape one_class = scores.shape();
  one_class[1] = 1;
  const Term picked = gather_elements(scores, labels.reshape(one_class), 1).reshape(shape);
  const Term weights = node.has_input(2)
                           ? input_of_shape(node, 2, {scores.shape()[1]}).gather(labels)
                           : scores.number(1).expand(shape);
  const Term losses = choose(ignored, scores.number(0), picked * weights * -1);
  const std::string mode = node.text("reduction", "mean");
  if (mode == "none") return losses;
  const Integers all = counting(0, shape.rank());
  if (mode == "sum") return losses.sum(all).reshape({});
  require(mode == "mean", "its reduction '", mode, "' is unknown");
  return (losses.sum(all) / choose(ignored, scores.number(0), weights).sum(all)).reshape({});
}

Values negative_log_likelihood(const SourceNode& node) {
  return {likelihood_loss(node, input_of_rank(node, 0, 2))};
}

Values cross_entropy(const SourceNode& node) {
  const Term logarithms = input_of_rank(node, 0, 2).softmax(1, true);
  return {likelihood_loss(node, logarithms), logarithms};
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", arg_extreme<ReduceKind::ArgMax, ReduceKind::LastArgMax>},
      {"ArgMin", arg_extreme<ReduceKind::ArgMin, ReduceKind::LastArgMin>},
      {"CumProd", accumulate<true>},
      {"CumSum", accumulate<false>},
      {"Hardmax", hardmax},
      {"NegativeLogLikelihoodLoss", negative_log_likelihood},
      {"ReduceL1", reduction<l1>},
      {"ReduceL2", reduction<l2>},
      {"ReduceLogSum", reduction<log_sum>},
      {"ReduceLogSumExp", reduction<log_sum_exp>},
      {"ReduceMax", reduction<extreme<ReduceKind::Max>>},
      {"ReduceMean", reduction<mean>},
      {"ReduceMin", reduction<extreme<ReduceKind::Min>>},
      {"ReduceProd", reduction<product>},
      {"ReduceSum", reduction<sum, 13>},
      {"ReduceSumSquare", reduction<sum_square>},
      {"SoftmaxCrossEntropyLoss", cross_entropy},
      {"TopK", top_k, "K is known at compile time"},
  };
}

}  // namespace knap::ops
