// Every form here rounds only in the BS stage and the output converter, whose rules are known.
#include "targets/rk3588/arithmetic.h"

#include <cmath>

#include "compiler/ir/active_range.h"
#include "compiler/ir/tables.h"
#include "compiler/passes/match.h"
#include "targets/rk3588/conv_shape.h"
#include "targets/rk3588/encoder/lut.h"

namespace knap::rk3588 {
namespace {

using fb::UnaryKind;
using ir::Graph;
using ir::Node;
using passes::Replacement;
using Requant = std::unique_ptr<fb::NpuRequantT>;

constexpr int kMaxShift = 40;
// Between BS and the output converter, an output step is about this many counts.
constexpr double kCountsPerStep = 1024;

// The shift that makes `gain` a multiplier of 15 bits. Negative if it is too large for that.
int shift_for(double gain) {
  int exponent = 0;
  const double fraction = std::frexp(gain, &exponent);
  return std::min(15 - exponent - (std::nearbyint(fraction * 32768) == 32768 ? 1 : 0), kMaxShift);
}

int16_t multiplier(double gain, int shift) {
  return static_cast<int16_t>(std::nearbyint(std::ldexp(gain, shift)));
}

std::optional<fb::NpuScale> output_scale(double count, fb::Quant to) {
  const int shift = shift_for(count / to.scale());
  if (shift < 0) return std::nullopt;
  return fb::NpuScale(multiplier(count / to.scale(), shift), shift, static_cast<int8_t>(to.zero()));
}

// From sums to counts whose real value is `count`. Null if the multipliers cannot express that.
Requant counting_in(double count, const std::vector<float>& units,
                    std::optional<fb::NpuScale> output) {
  const int shift = shift_for(std::ranges::max(units) / count);
  if (shift < 0 || !output) return nullptr;
  auto requant = std::make_unique<fb::NpuRequantT>();
  for (const float unit : units) requant->multipliers.push_back(multiplier(unit / count, shift));
  requant->shift = shift;
  requant->low = INT32_MIN;
  requant->high = INT32_MAX;
  requant->output = *output;
  return requant;
}

// A function at the LUT's 1026 inputs, `step` apart.
std::vector<float> at_lut_inputs(const fb::Function& function, float step) {
  std::vector<float> inputs;
  for (const int count : lut_inputs()) inputs.push_back(static_cast<float>(count) * step);
  return ir::evaluate(function, inputs);
}

// SiLU and its kin are 0 below -8 and x above 8, so one table in real units serves every layer, and
// a whole network runs as one job without reloading it.
Requant with_shared_lut(const std::vector<float>& units, const fb::Function& function,
                        fb::Quant to) {
  constexpr float kStep = 8.F / kLutSteps;
  constexpr float kCountsPerOne = 4096;
  fb::NpuLutT lut{.slope = static_cast<int16_t>(kCountsPerOne * kStep / 32)};
  for (const float value : at_lut_inputs(function, kStep)) {
    lut.entries.push_back(
        static_cast<int16_t>(std::min(std::nearbyint(value * kCountsPerOne), 32767.F)));
  }
  Requant requant = counting_in(kStep, units, output_scale(1 / kCountsPerOne, to));
  return requant != nullptr && add_lut(*requant, std::move(lut)) ? std::move(requant) : nullptr;
}

Requant with_own_lut(const std::vector<float>& units, const fb::Function& function, fb::Quant to,
                     float reach) {
  const float step = reach / kLutSteps;
  fb::NpuLutT lut;
  for (const int8_t byte : ir::quantized(at_lut_inputs(function, step), to))
    lut.entries.push_back(static_cast<int16_t>(128 * byte));
  Requant requant = counting_in(step, units, output_scale(1, {128, 0}));
  if (requant != nullptr) add_lut(*requant, std::move(lut));
  return requant;
}

Requant requant_for(const std::vector<float>& units, const fb::Function& function, fb::Quant to) {
  const UnaryKind kind = function.kind();
  const bool is_linear =
      kind == UnaryKind::Identity ||
      (kind == UnaryKind::Clip &&
       ir::quantized({function.alpha(), function.beta()}, to) == std::vector<int8_t>{-128, 127});
  if (is_linear || is_relu(function)) {
    const double count = to.scale() / kCountsPerStep;
    Requant requant = counting_in(count, units, output_scale(count, to));
    if (is_linear || requant == nullptr) return requant;
    requant->low = 0;
    requant->high =
        static_cast<int32_t>(std::min<double>(std::nearbyint(function.beta() / count), INT32_MAX));
    return requant;
  }
  const auto [low, high] = ir::active_range(function, to);
  const float reach = std::max(-low, high);
  const bool shares =
      (kind == UnaryKind::Silu || kind == UnaryKind::HardSwish || kind == UnaryKind::Gelu) &&
      reach > 2;
  Requant shared = shares ? with_shared_lut(units, function, to) : nullptr;
  return shared != nullptr ? std::move(shared) : with_own_lut(units, function, to, reach);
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
    fb::ConvT op = *conv->as<fb::ConvT>();
    op.residual = fb::Residual::BeforeActivation;
    op.npu_requant =
        counting_in(count, graph[conv->inputs[1]].quant.scales, output_scale(count, sum->to));
    if (op.npu_requant == nullptr) continue;
    op.npu_requant->residual_zero = static_cast<int8_t>(residual.zero());
    op.npu_requant->residual_gain = static_cast<int16_t>(gain);
    return passes::add_conv(
        graph, *conv, op,
        {conv->inputs[0], conv->inputs[1], conv->inputs[2], node.inputs[1 - side]});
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
    fb::ConvT op = *node.as<fb::ConvT>();
    op.npu_requant = requant_for(edited[node.inputs[1]].quant.scales, op.activation,
                                 edited[node.outputs[0]].quant.single());
    return op.npu_requant == nullptr ? std::nullopt
                                     : Replacement(edited.add(std::move(op), node.inputs));
  });
}

void lower_int8_sums(Graph& graph) { ir::rewrite(graph, &lower_sum); }

}  // namespace knap::rk3588
