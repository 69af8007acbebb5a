#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

using fb::BinaryKind;
using fb::UnaryKind;

// As a product and a sum, which later fold into a convolution before them.
Values batch_normalization(const SourceNode& node) {
  require(node.integer("training_mode", 0) == 0,
          "it is in training mode; export the model in evaluation mode");
  ir::Graph& graph = node.graph;
  const auto per_channel = [&](size_t index) {
    Shape shape = node.shape(index);
    while (shape.rank() < node.shape(0).rank() - 1) shape.push_back(1);
    return ir::reshape(graph, node.input(index), shape);
  };
  const ValueId variance = ir::binary(graph, BinaryKind::Add, per_channel(4),
                                      ir::scalar(graph, node.real("epsilon", 1e-5F)));
  const ValueId gain = ir::binary(graph, BinaryKind::Div, per_channel(1),
                                  ir::unary(graph, variance, UnaryKind::Sqrt));
  const ValueId offset = ir::binary(graph, BinaryKind::Sub, per_channel(2),
                                    ir::binary(graph, BinaryKind::Mul, per_channel(3), gain));
  return {ir::binary(graph, BinaryKind::Add,
                     ir::binary(graph, BinaryKind::Mul, node.input(0), gain), offset)};
}

template <bool Logarithm>
Values softmax(const SourceNode& node) {
  const Shape& shape = node.shape(0);
  const int axis = normalize_axis(node.integer("axis", node.opset < 13 ? 1 : -1), shape.rank());
  // Before opset 13 it runs over all axes from `axis` on.
  Shape seen = shape.part(0, axis);
  seen.append(node.opset < 13 ? Shape{shape.count(axis, shape.rank())}
                              : shape.part(axis, shape.rank()));
  const ValueId result = node.graph.add(fb::SoftmaxT{.axis = axis, .logarithm = Logarithm},
                                        {ir::reshape(node.graph, node.input(0), seen)});
  return {ir::reshape(node.graph, result, shape)};
}

// Over all axes from `axis` on, without a gain or an offset unless `affine` holds both.
Term standardized(Term x, int axis, float epsilon, bool center, Values affine = {}) {
  Shape rows = x.shape().part(0, axis);
  rows.push_back(x.shape().count(axis, x.rank()));
  affine.insert(affine.begin(), x.reshape(rows));
  return Term(x.graph(),
              x.graph().add(fb::NormalizeT{.epsilon = epsilon, .center = center}, affine))
      .reshape(x.shape());
}

Term input_or_zero(const SourceNode& node, size_t index, Term like) {
  return node.has_input(index) ? input_stretching_to(node, index, like.shape()) : like.number(0);
}

// The result, then the mean and the inverse deviation if the node wants them.
Values normalize_layer(const SourceNode& node, Term x, int axis, bool center, float epsilon,
                       Term gain, Term offset) {
  const Shape line = x.shape().part(axis, x.rank());
  const auto flat = [&](Term y) { return y.expand(line).reshape({line.count()}); };
  // The kernel takes a gain and an offset that are the same for every line.
  const bool fused = gain.rank() <= line.rank() && offset.rank() <= line.rank();
  const Term y = fused ? standardized(x, axis, epsilon, center, {flat(gain), flat(offset)})
                       : standardized(x, axis, epsilon, center) * gain + offset;
  if (node.output_count() == 1) return {y};
  const Integers axes = counting(axis, x.rank());
  const Term mean = x.mean(axes);
  const Term variance = (center ? x - mean : x).apply(UnaryKind::Square).mean(axes);
  return {y, mean, (variance + epsilon).apply(UnaryKind::Sqrt).apply(UnaryKind::Reciprocal)};
}

template <bool Center>
Values layer_normalization(const SourceNode& node) {
  const Term x(node, 0);
  return normalize_layer(node, x, normalize_axis(node.integer("axis", -1), x.rank()), Center,
                         node.real("epsilon", 1e-5F), input_stretching_to(node, 1, x.shape()),
                         input_or_zero(node, 2, x));
}

Values simplified_layer_normalization(const SourceNode& node) {
  Values outputs = layer_normalization<false>(node);
  if (outputs.size() > 1) outputs.erase(outputs.begin() + 1);
  return outputs;
}

// The form that does not center has no offset either.
template <bool Center>
Values skip_layer_normalization(const SourceNode& node) {
  constexpr size_t kBias = Center ? 4 : 3;
  Term x = input_of_rank(node, 0, 1) + input_stretching_to(node, 1, node.shape(0));
  if (node.has_input(kBias)) x = x + input_stretching_to(node, kBias, x.shape());
  Values outputs = normalize_layer(node, x, x.rank() - 1, Center, node.real("epsilon", 1e-12F),
                                   input_stretching_to(node, 2, x.shape()),
                                   Center ? input_or_zero(node, 3, x) : x.number(0));
  if (node.wants_output(3)) outputs.push_back(x);
  return outputs;
}

// Inputs 1 and 2 hold a gain and an offset for each of `parts` equal runs of channels.
Term normalize_groups(const SourceNode& node, int64_t groups, int64_t parts) {
  const Term x(node, 0);
  const Shape& shape = x.shape();
  require(groups > 0 && shape[1] > 0 && shape[1] % groups == 0, shape[1],
          " channels do not split into ", groups, " groups");
  const Term grouped = x.reshape({shape[0], groups, shape.count(1, x.rank()) / groups});
  const auto per_channel = [&](size_t index) {
    return input_of_shape(node, index, {parts})
        .along(0, 2)
        .expand({parts, shape[1] / parts})
        .along(1, x.rank());
  };
  return standardized(grouped, 2, node.real("epsilon", 1e-5F), true).reshape(shape) *
             per_channel(1) +
         per_channel(2);
}

Values instance_normalization(const SourceNode& node) {
  const int64_t channels = input_of_rank(node, 0, 2).shape()[1];
  return {normalize_groups(node, channels, channels)};
}

Values group_normalization(const SourceNode& node) {
  const int64_t channels = input_of_rank(node, 0, 2).shape()[1];
  const int64_t groups = node.integer("num_groups");
  return {normalize_groups(node, groups, node.opset < 21 ? groups : channels)};
}

Values lp_normalization(const SourceNode& node) {
  const Term x(node, 0);
  const Integers axes{normalize_axis(node.integer("axis", -1), x.rank())};
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "its p is ", p, " instead of 1 or 2");
  const Term norm = p == 1 ? x.apply(UnaryKind::Abs).sum(axes)
                           : x.apply(UnaryKind::Square).sum(axes).apply(UnaryKind::Sqrt);
  return {x / choose(equal(norm, x.number(0)), x.number(ir::kInfinity), norm)};
}

Values mean_variance_normalization(const SourceNode& node) {
  const Term x(node, 0);
  // Before opset 9 it had two flags in place of the axes.
  Integers axes = node.integer("across_channels", 0) != 0 ? counting(0, x.rank())
                                                          : node.integers("axes", {0, 2, 3});
  for (int64_t& axis : axes) axis = normalize_axis(axis, x.rank());
  const Term centered = x - x.mean(axes);
  if (node.integer("normalize_variance", 1) == 0) return {centered};
  return {centered / (centered.apply(UnaryKind::Square).mean(axes).apply(UnaryKind::Sqrt) + 1e-9)};
}

Values local_response_normalization(const SourceNode& node) {
  const Term x = input_of_rank(node, 0, 2);
  const int64_t channels = x.shape()[1];
  const int64_t size = node.integer("size");
  require(size > 0, "its size is ", size);
  const int64_t before = std::min((size - 1) / 2, channels);
  const int64_t after = std::min(size / 2, channels);
  const auto zeros = [&](int64_t count) {
    Shape shape = x.shape();
    shape[1] = count;
    return x.number(0).expand(shape);
  };
  const Term squares =
      join(node.graph, {zeros(before), x.apply(UnaryKind::Square), zeros(after)}, 1);
  Term sum = squares.slice(1, 0, channels);
  for (int64_t shift = 1; shift <= before + after; ++shift)
    sum = sum + squares.slice(1, shift, channels);
  const Term base =
      sum.apply(UnaryKind::Affine, node.real("alpha", 1e-4F) / static_cast<float>(size),
                node.real("bias", 1));
  return {x / base.combine(BinaryKind::Pow, x.number(node.real("beta", 0.75F)))};
}

}  // namespace

Operators normalization_operators() {
  return {
      {"BatchNormalization", batch_normalization, "inference only"},
      {"GroupNormalization", group_normalization},
      {"InstanceNormalization", instance_normalization},
      {"LRN", local_response_normalization},
      {"LayerNormalization", layer_normalization<true>},
      {"LogSoftmax", softmax<true>},
      {"LpNormalization", lp_normalization},
      {"MeanVarianceNormalization", mean_variance_normalization},
      {"RMSNormalization", layer_normalization<false>},
      {"SimplifiedLayerNormalization", simplified_layer_normalization},
      {"Softmax", softmax<false>},
      {"com.microsoft.SkipLayerNormalization", skip_layer_normalization<true>},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skip_layer_normalization<false>},
  };
}

}  // namespace knap::ops
