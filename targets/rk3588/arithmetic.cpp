// Every form here rounds only in the BS stage and the output converter, whose rules are known.
#include "targets/rk3588/arithmetic.h"

#include <cmath>

#include "compiler/ir/active_range.h"
#include "compiler/ir/tables.h"
#include "compiler/passes/match.h"
#include "targets/rk3588/conv_shape.h"
#include "targets/rk3588/encoder/lut.h"
#include "targets/rk3588/multipliers.h"

namespace knap::rk3588 {
namespace {

using fb::UnaryKind;
using ir::Graph;
using ir::Node;
using passes::Replacement;

// Between BS and the output converter, an output step is about this many counts.
constexpr double kCountsPerStep = 1024;

// All but the multipliers: what becomes of counts whose real value is `count`.
struct Stages {
  double count;
  fb::NpuRequantT requant;
};

std::optional<fb::NpuScale> output_scale(double count, fb::Quant to) {
  const int shift = shift_for(count / to.scale());
  if (shift < 0) return std::nullopt;
  return fb::NpuScale(multiplier(count / to.scale(), shift), shift, static_cast<int8_t>(to.zero()));
}

std::optional<Stages> counting_in(double count, std::optional<fb::NpuScale> output) {
  if (!output) return std::nullopt;
  Stages stages{count, {}};
  stages.requant.low = INT32_MIN;
  stages.requant.high = INT32_MAX;
  stages.requant.output = *output;
  return stages;
}

// Adds the convolution with this arithmetic, unless the multipliers cannot express it.
Replacement add_lowered(Graph& graph, const Node& conv, Stages stages, fb::Quant to,
                        std::optional<ir::ValueId> residual = std::nullopt) {
  std::optional<Scaling> scaling = scale_to_counts(graph, conv, stages.count, to.scale());
  if (!scaling) return std::nullopt;
  stages.requant.multipliers = std::move(scaling->multipliers);
  stages.requant.shift = scaling->shift;
  fb::ConvT op = *conv.as<fb::ConvT>();
  op.npu_requant = std::make_unique<fb::NpuRequantT>(std::move(stages.requant));
  std::vector inputs{conv.inputs[0], scaling->weights, scaling->bias};
  if (residual) {
    op.residual = fb::Residual::BeforeActivation;
    inputs.push_back(*residual);
  }
  return passes::add_conv(graph, conv, op, inputs);
}

// A function at the LUT's 1026 inputs, `step` apart.
std::vector<float> at_lut_inputs(const fb::Function& function, float step) {
  std::vector<float> inputs;
  for (const int count : lut_inputs()) inputs.push_back(static_cast<float>(count) * step);
  return ir::evaluate(function, inputs);
}

// SiLU and its kin are 0 below -8 and x above 8, so one table in real units serves every layer, and
// a whole network runs as one job without reloading it.
std::optional<Stages> with_shared_lut(const fb::Function& function, fb::Quant to) {
  constexpr float kStep = 8.F / kLutSteps;
  constexpr float kCountsPerOne = 4096;
  fb::NpuLutT lut{.slope = static_cast<int16_t>(kCountsPerOne * kStep / 32)};
  for (const float value : at_lut_inputs(function, kStep)) {
    lut.entries.push_back(
        static_cast<int16_t>(std::min(std::nearbyint(value * kCountsPerOne), 32767.F)));
  }
  auto stages = counting_in(kStep, output_scale(1 / kCountsPerOne, to));
  return stages && add_lut(stages->requant, std::move(lut)) ? stages : std::nullopt;
}

std::optional<Stages> with_own_lut(const fb::Function& function, fb::Quant to, float reach) {
  const float step = reach / kLutSteps;
  fb::NpuLutT lut;
  for (const int8_t byte : ir::quantized(at_lut_inputs(function, step), to))
    lut.entries.push_back(static_cast<int16_t>(128 * byte));
  auto stages = counting_in(step, output_scale(1, {128, 0}));
  if (stages) add_lut(stages->requant, std::move(lut));
  return stages;
}

std::optional<Stages> stages_for(const fb::Function& function, fb::Quant to) {
  const UnaryKind kind = function.kind();
  const bool is_linear =
      kind == UnaryKind::Identity ||
      (kind == UnaryKind::Clip &&
       ir::quantized({function.alpha(), function.beta()}, to) == std::vector<int8_t>{-128, 127});
  if (is_linear || is_relu(function)) {
    const double count = to.scale() / kCountsPerStep;
    auto stages = counting_in(count, output_scale(count, to));
    if (is_linear || !stages) return stages;
    stages->requant.low = 0;
    stages->requant.high =
        static_cast<int32_t>(std::min<double>(std::nearbyint(function.beta() / count), INT32_MAX));
    return stages;
  }
  const auto [low, high] = ir::active_range(function, to);
  const float reach = std::max(-low, high);
  const bool shares =
      (kind == UnaryKind::Silu || kind == UnaryKind::HardSwish || kind == UnaryKind::Gelu) &&
      reach > 2;
  const auto shared = shares ? with_shared_lut(function, to) : std::nullopt;
  return shared ? shared : with_own_lut(function, to, reach);
}

bool can_lower(const Graph& graph, const Node* node, bool proven_only) {
  return node != nullptr && node->as<fb::ConvT>() != nullptr &&
         graph[node->outputs[0]].type == Type::I8 &&
         node->as<fb::ConvT>()->npu_requant == nullptr &&
         !broken_limit(shape_of(graph, *node, proven_only));
}

const fb::QuantizedBinaryT* as_sum(const Graph& graph, const Node& node) {
  const auto* binary = node.as<fb::QuantizedBinaryT>();
  return binary != nullptr && binary->kind == fb::BinaryKind::Add &&
                 graph[node.inputs[0]].shape == graph[node.inputs[1]].shape
             ? binary
             : nullptr;
}

// Only behind a plain convolution: nobody has shown one task doing both a LUT and a sum.
Replacement fuse_sum(Graph& graph, const Node& node) {
  const auto* sum = as_sum(graph, node);
  for (int side = 1; sum != nullptr && side >= 0; --side) {
    const Node* conv = passes::private_conv(graph, node.inputs[side]);
    if (!can_lower(graph, conv, false) || passes::has_activation(*conv->as<fb::ConvT>()) ||
        conv->as<fb::ConvT>()->groups > 1)
      continue;
    // The residual's scale is a whole number of counts, so the EW converter has nothing to round.
    const fb::Quant residual = side == 0 ? sum->b : sum->a;
    const double gain = std::clamp(
        std::nearbyint(kCountsPerStep * residual.scale() / sum->to.scale()), 1.0, 32767.0);
    const double count = residual.scale() / gain;
    if (count < sum->to.scale() / (kCountsPerStep * kCountsPerStep))
      continue;  // the counts could overflow
    auto stages = counting_in(count, output_scale(count, sum->to));
    if (!stages) continue;
    stages->requant.residual_zero = static_cast<int8_t>(residual.zero());
    stages->requant.residual_gain = static_cast<int16_t>(gain);
    if (const auto fused = add_lowered(graph, *conv, *stages, sum->to, node.inputs[1 - side]))
      return fused;
  }
  return std::nullopt;
}

Replacement lower_sum(Graph& graph, const Node& node) {
  const auto* sum = as_sum(graph, node);
  if (sum == nullptr || graph[node.outputs[0]].shape.rank() != 4) return std::nullopt;
  const bool in_order = sum->a.scale() >= sum->b.scale();
  const auto [a, b] = in_order ? std::pair(sum->a, sum->b) : std::pair(sum->b, sum->a);
  const double count = static_cast<double>(a.scale()) / kernels::kNpuSumGain;
  const auto output = output_scale(count, sum->to);
  if (!output) return std::nullopt;
  return graph.add(fb::NpuAddT{.zero_a = static_cast<int8_t>(a.zero()),
                               .zero_b = static_cast<int8_t>(b.zero()),
                               .gain_b = multiplier(b.scale() / count, 0),
                               .output = *output},
                   {node.inputs[in_order ? 0 : 1], node.inputs[in_order ? 1 : 0]});
}

}  // namespace

void lower_int8_convolutions(Graph& graph, bool proven_only) {
  if (!proven_only) ir::rewrite(graph, &fuse_sum);
  ir::rewrite(graph, [&](Graph& edited, const Node& node) -> Replacement {
    if (!can_lower(edited, &node, proven_only)) return std::nullopt;
    const fb::Quant to = edited[node.outputs[0]].quant.single();
    const auto stages = stages_for(node.as<fb::ConvT>()->activation, to);
    return stages ? add_lowered(edited, node, *stages, to) : std::nullopt;
  });
}

void lower_int8_sums(Graph& graph) { ir::rewrite(graph, &lower_sum); }

}  // namespace knap::rk3588
