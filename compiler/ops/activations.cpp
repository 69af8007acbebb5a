// Activation functions, other than the clips.
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

using fb::UnaryKind;

template <UnaryKind Kind>
Values activation(const SourceNode& node) {
  return {Term(node, 0).apply(Kind)};
}

Values leaky_relu(const SourceNode& node) {
  return {Term(node, 0).apply(UnaryKind::LeakyRelu, node.real("alpha", 0.01F))};
}

Values prelu(const SourceNode& node) {
  const Term x(node, 0);
  Term slope(node, 1);
  if (const auto only = ir::scalar_of(node.graph, slope))
    return {x.apply(UnaryKind::LeakyRelu, *only)};
  // Before broadcasting came in, a list of slopes ran along the channels.
  if (node.opset < 7 && slope.rank() == 1 && x.rank() > 1) slope = slope.along(1, x.rank());
  return {x.combine(fb::BinaryKind::Prelu, slope)};
}

Values hard_sigmoid(const SourceNode& node) {
  return {Term(node, 0).apply(UnaryKind::HardSigmoid, node.real("alpha", 0.2F),
                              node.real("beta", 0.5F))};
}

Values elu(const SourceNode& node) {
  return {Term(node, 0).apply(UnaryKind::Elu, node.real("alpha", 1), 1)};
}

Values selu(const SourceNode& node) {
  return {Term(node, 0).apply(UnaryKind::Elu, node.real("alpha", 1.67326319F),
                              node.real("gamma", 1.05070102F))};
}

Values celu(const SourceNode& node) {
  const Term x(node, 0);
  const float alpha = node.real("alpha", 1);
  require(alpha != 0, "its alpha is 0");
  if (alpha > 0) return {(x / alpha).apply(UnaryKind::Elu, 1, alpha)};
  return {choose(less(x, x.number(0)), ((x / alpha).apply(UnaryKind::Exp) + -1) * alpha, x)};
}

Values thresholded_relu(const SourceNode& node) {
  const Term x(node, 0);
  return {choose(less(x.number(node.real("alpha", 1)), x), x, x.number(0))};
}

Values shrink(const SourceNode& node) {
  const Term x = Term(node, 0).cast(Type::F32);
  const float bias = node.real("bias", 0);
  const float limit = node.real("lambd", 0.5F);
  const Term above = choose(less(x.number(limit), x), x + -bias, x.number(0));
  return {choose(less(x, x.number(-limit)), x + bias, above).cast(node.type(0))};
}

Values softsign(const SourceNode& node) {
  const Term x(node, 0);
  return {x / (x.apply(UnaryKind::Abs) + 1)};
}

Term gated_by_sigmoid(Term x, float alpha) {
  return alpha == 1 ? x.apply(UnaryKind::Silu) : x * (x * alpha).apply(UnaryKind::Sigmoid);
}

Values swish(const SourceNode& node) {
  return {gated_by_sigmoid({node, 0}, node.real("alpha", 1))};
}

Values quick_gelu(const SourceNode& node) {
  return {gated_by_sigmoid({node, 0}, node.real("alpha", 1.702F))};
}

Values gelu(const SourceNode& node) {
  const std::string form = node.text("approximate", "none");
  require(form == "none" || form == "tanh", "its approximation '", form, "' is unknown");
  return {Term(node, 0).apply(form == "tanh" ? UnaryKind::GeluTanh : UnaryKind::Gelu)};
}

template <UnaryKind Kind>
Values after_bias(const SourceNode& node) {
  const Term x(node, 0);
  return {(node.has_input(1) ? x + Term(node, 1) : x).apply(Kind)};
}

}  // namespace

Operators activation_operators() {
  return {
      {"Celu", celu},
      {"Elu", elu},
      {"Gelu", gelu},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", activation<UnaryKind::HardSwish>},
      {"LeakyRelu", leaky_relu},
      {"Mish", activation<UnaryKind::Mish>},
      {"PRelu", prelu},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Sigmoid", activation<UnaryKind::Sigmoid>},
      {"Softplus", activation<UnaryKind::Softplus>},
      {"Softsign", softsign},
      {"Swish", swish},
      {"Tanh", activation<UnaryKind::Tanh>},
      {"ThresholdedRelu", thresholded_relu},
      {"com.microsoft.BiasGelu", after_bias<UnaryKind::Gelu>},
      {"com.microsoft.FastGelu", after_bias<UnaryKind::GeluTanh>},
      {"com.microsoft.Gelu", activation<UnaryKind::Gelu>},
      {"com.microsoft.QuickGelu", quick_gelu},
  };
}

}  // namespace knap::ops
