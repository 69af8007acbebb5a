// Operators that compute on a bounded value: padding either stays apart, or is made neutral.
#include <sstream>

#include "compiler/bounded/rules.h"

namespace knap::bounded {
namespace {

Values elementwise(const Step& step) {
  const SourceNode& node = step.node;
  Extents reversed;
  for (size_t i = 0; i < node.input_count(); ++i) {
    const Extents own = node.has_input(i) ? step.extents(i) : Extents{};
    reversed.resize(std::max(reversed.size(), own.size()), Extent{1});
    for (size_t back = 0; back < own.size(); ++back) {
      const Extent& extent = own[own.size() - 1 - back];
      if (stretches(extent)) continue;
      reversed[back] =
          stretches(reversed[back]) ? extent : step.bounds.agreed(reversed[back], extent);
    }
  }
  SourceNode fitted = node;
  for (size_t i = 0; i < node.input_count(); ++i) {
    if (!node.has_input(i)) continue;
    Term x(node, i);
    for (int axis = 0; axis < x.rank(); ++axis)
      x = x.slice(axis, 0, std::min(x.shape()[axis], reversed[x.rank() - 1 - axis].bound));
    fitted.replace_input(i, x);
  }
  return step.marked(step.builder(fitted), {reversed.rbegin(), reversed.rend()});
}

Values cast_like(const Step& step) { return step.marked(step.builder(step.node), step.extents(0)); }

// Each item of the batch is computed by itself.
Values batched(const Step& step) {
  step.allow_padding_in(1);
  const Extents from = step.extents(0);
  require_paddable(from[0].count && counted_axes(from) == 1 &&
                       step.node.integer("training_mode", 0) == 0 && !step.node.wants_output(1),
                   "work along that axis");
  Values outputs = step.builder(step.node);
  for (ValueId& output : outputs) {
    Extents extents = step.bounds.extents(output);
    extents[0] = from[0];
    output = step.bounds.mark(output, extents);
  }
  return outputs;
}

Values gemm(const Step& step) {
  const SourceNode& node = step.node;
  require_paddable(node.integer("transA", 0) == 0 &&
                       (!node.has_input(2) || node.shape(2).rank() < 2 || node.shape(2)[0] == 1),
                   "work along that axis");
  return batched(step);
}

Values mat_mul(const Step& step) {
  require_paddable(step.node.shape(0).rank() >= 2 && step.node.shape(1).rank() <= 2,
                   "work along that axis");
  return batched(step);
}

Values softmax(const Step& step) {
  const Extents extents = step.extents(0);
  // Before opset 13 it works on all axes from the given one.
  const auto first = extents.begin() + step.axis(step.node.opset < 13 ? 1 : -1);
  require_paddable(counted_axes({first, step.node.opset < 13 ? extents.end() : first + 1}) == 0,
                   "work along that axis");
  return step.marked(step.builder(step.node), extents);
}

enum class Neutral : uint8_t { kNone, kZero, kOne, kLowest, kHighest };

// Casts saturate, so for integers an infinity is the type's limit.
double value_of(Neutral neutral, Type type) {
  if (neutral == Neutral::kLowest) return type == Type::Bool ? 0 : -ir::kInfinity;
  return neutral == Neutral::kHighest ? ir::kInfinity : (neutral == Neutral::kOne ? 1 : 0);
}

Values reduce_over(const Step& step, const Integers& axes, Neutral neutral) {
  step.allow_padding_in(1);
  const Extents from = step.extents(0);
  const int rank = step.node.shape(0).rank();
  const auto is_named = [&](int axis) {
    return std::ranges::any_of(axes, [&](int64_t at) { return normalize_axis(at, rank) == axis; });
  };
  const bool over_all = axes.empty() && step.node.integer("noop_with_empty_axes", 0) == 0;
  ValueId x = step.node.input(0);
  Extents extents;
  for (int axis = 0; axis < rank; ++axis) {
    if (!over_all && !is_named(axis)) {
      extents.push_back(from[axis]);
      continue;
    }
    require_paddable(!from[axis].count || neutral != Neutral::kNone, "work along that axis");
    x = step.bounds.masked(x, from, value_of(neutral, step.node.type(0)), axis);
    if (step.node.integer("keepdims", 1) != 0) extents.push_back({1});
  }
  return step.marked(step.builder(step.node.with_input(0, x)), extents);
}

template <Neutral Fill>
Values reduce(const Step& step) {
  const SourceNode& node = step.node;
  return reduce_over(step, node.has_input(1) ? node.integers_input(1) : node.integers("axes"),
                     Fill);
}

template <Neutral Fill>
Values position_of_extreme(const Step& step) {
  // Padding only loses ties to what stands before it.
  const bool takes_last = step.node.integer("select_last_index", 0) != 0;
  return reduce_over(step, {step.axis(0)}, takes_last ? Neutral::kNone : Fill);
}

Values top_k(const Step& step) {
  const SourceNode& node = step.node;
  step.allow_padding_in(1);
  Extents extents = step.extents(0);
  const int axis = step.axis(-1);
  const Extent whole = extents[axis];
  const Extents wanted =
      node.opset < 10 ? Extents{{node.integer("k")}} : step.bounds.sizes_in(node.input(1));
  require(wanted.size() == 1, "its k is not one number");
  const Neutral worst = node.integer("largest", 1) != 0 ? Neutral::kLowest : Neutral::kHighest;
  SourceNode padded = node.with_input(
      0, step.bounds.masked(node.input(0), extents, value_of(worst, node.type(0)), axis));
  extents[axis] = wanted[0];
  if (whole.count != wanted[0].count) {
    const Term k = step.count(wanted[0]);
    extents[axis].count =
        step.bounds.checked(k, k.combine(fb::BinaryKind::LessOrEqual, step.count(whole)),
                            "its k is more than the number of values");
  }
  if (wanted[0].count) extents[axis].bound = std::min(wanted[0].bound, whole.bound);
  padded.replace_input(1, ir::constant<int64_t>(node.graph, {extents[axis].bound}));
  return step.marked(step.builder(padded), extents);
}

void add_rules(Rules& rules, const char* names, const Rule& rule) {
  std::istringstream words(names);
  for (std::string name; words >> name;) rules.emplace(name, rule);
}

}  // namespace

Rules arithmetic_rules() {
  Rules rules{
      {"ArgMax", {position_of_extreme<Neutral::kLowest>}},
      {"ArgMin", {position_of_extreme<Neutral::kHighest>}},
      {"CastLike", {cast_like}},
      {"Gemm", {gemm}},
      {"MatMul", {mat_mul}},
      {"ReduceMax", {reduce<Neutral::kLowest>}},
      {"ReduceMean", {reduce<Neutral::kNone>}},
      {"ReduceMin", {reduce<Neutral::kHighest>}},
      {"ReduceProd", {reduce<Neutral::kOne>}},
      {"TopK", {top_k, 1}},
  };
  add_rules(rules, "ReduceL1 ReduceL2 ReduceSum ReduceSumSquare", {reduce<Neutral::kZero>});
  add_rules(rules, "LogSoftmax Softmax", {softmax});
  add_rules(
      rules,
      "AveragePool BatchNormalization Conv ConvTranspose GlobalAveragePool GlobalMaxPool MaxPool",
      {batched});
  add_rules(rules,
            "Abs Add And Atan Cast Ceil Clip Cos Div Elu Equal Erf Exp Floor Gelu Greater "
            "GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Less LessOrEqual "
            "Log Max Mean Min Mod Mul Neg Not Or PRelu Pow Reciprocal Relu Round Sigmoid Sign Sin "
            "Softplus Sqrt Sub Sum Tanh Where Xor Bernoulli RandomNormalLike RandomUniformLike",
            {elementwise});
  return rules;
}

}  // namespace knap::bounded
