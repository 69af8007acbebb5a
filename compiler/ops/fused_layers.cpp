// The layers that ONNX Runtime's optimiser fuses, taken apart. Our own passes fuse them again.
#include <map>

#include "compiler/ops/matmul.h"
#include "compiler/ops/term.h"

namespace knap::ops {
namespace {

using fb::UnaryKind;

constexpr const char* kSaveUnfused = "; compile the model from before ONNX Runtime optimised it";

// By the operator that `activation` names, with the attributes that start with "activation_".
Values activated(const SourceNode& node, ValueId sums) {
  static const std::set<std::string> kKnown{
      "Elu",      "HardSigmoid", "HardSwish",      "LeakyRelu", "ParametricSoftplus",
      "Relu",     "ScaledTanh",  "Selu",           "Sigmoid",   "Softplus",
      "Softsign", "Tanh",        "ThresholdedRelu"};
  const std::string name = node.text("activation", "");
  if (name.empty()) return {sums};
  require(kKnown.contains(name), "its activation '", name, "' is unknown", kSaveUnfused);
  SourceNode function = node.with_input(0, sums);
  function.attribute_prefix = "activation_";
  return build_as(name, function);
}

Values fused_conv(const SourceNode& node) {
  static const std::map<std::string, std::pair<UnaryKind, size_t>> kWithParameters{
      {"Clip", {UnaryKind::Clip, 2}},
      {"HardSigmoid", {UnaryKind::HardSigmoid, 2}},
      {"LeakyRelu", {UnaryKind::LeakyRelu, 1}}};
  Term sums(node.graph, build_as("Conv", node)[0]);
  if (node.has_input(3)) sums = sums + input_stretching_to(node, 3, sums.shape());
  const auto found = kWithParameters.find(node.text("activation", ""));
  if (found == kWithParameters.end()) return activated(node, sums);
  const auto [kind, count] = found->second;
  const std::vector<float> parameters = node.reals("activation_params");
  require(parameters.size() == count, "its ", found->first, " has ", parameters.size(),
          " activation_params instead of ", count, kSaveUnfused);
  return {sums.apply(kind, parameters[0], count > 1 ? parameters[1] : 0)};
}

Values fused_gemm(const SourceNode& node) { return activated(node, build_as("Gemm", node)[0]); }

// `side` is "A" or "B". With transBatch, the first axis holds the rows.
Term fused_operand(const SourceNode& node, size_t index, const std::string& side) {
  const Term x(node, index);
  if (x.rank() < 2) return x;
  Integers order = counting(0, x.rank());
  if (node.integer("transBatch" + side, 0) != 0)
    std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
  if (node.integer("trans" + side, 0) != 0) std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return x.transpose(order);
}

Values fused_mat_mul(const SourceNode& node) {
  const Term a = fused_operand(node, 0, "A");
  return {Term(node.graph, multiply_matrices(node.graph, a, fused_operand(node, 1, "B"))) *
          node.real("alpha", 1)};
}

Values gemm_fast_gelu(const SourceNode& node) {
  const Term sums(node.graph, build_as("MatMul", node)[0]);
  return {(node.has_input(2) ? sums + Term(node, 2) : sums).apply(UnaryKind::GeluTanh)};
}

}  // namespace

Operators fused_layer_operators() {
  return {
      {"com.microsoft.FusedConv", fused_conv},
      {"com.microsoft.FusedGemm", fused_gemm},
      {"com.microsoft.FusedMatMul", fused_mat_mul},
      {"com.microsoft.GemmFastGelu", gemm_fast_gelu},
      {"com.microsoft.TransposeMatMul", fused_mat_mul},
  };
}

}  // namespace knap::ops
