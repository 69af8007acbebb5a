#include "targets/rockchip/arithmetic/requant.h"

#include <cmath>

#include "compiler/ir/active_range.h"
#include "compiler/ir/tables.h"
#include "compiler/passes/match.h"
#include "targets/rockchip/arithmetic/lut.h"

namespace knap::rockchip {
namespace {

using fb::UnaryKind;
using ir::Graph;
using ir::Node;

// Between the scaling and the output converter, an output step is about this many counts.
constexpr double kCountsPerStep = 1024;

// All but the multipliers: what becomes of counts whose real value is `count`.
struct Counting {
  double count;
  fb::NpuRequantT requant;
};

std::optional<Counting> counting_in(double count, std::optional<fb::NpuScale> output) {
  if (!output) return std::nullopt;
  Counting counting{count, {}};
  counting.requant.low = INT32_MIN;
  counting.requant.high = INT32_MAX;
  counting.requant.output = *output;
  return counting;
}

std::optional<ConvArithmetic> with_multipliers(const Graph& graph, const Node& conv,
                                               std::optional<Counting> counting, fb::Quant to) {
  std::optional<Scaling> scaling =
      counting ? scale_to_counts(graph, conv, counting->count, to.scale()) : std::nullopt;
  if (!counting || !scaling) return std::nullopt;
  counting->requant.multipliers = std::move(scaling->multipliers);
  counting->requant.shift = scaling->shift;
  return ConvArithmetic{std::move(counting->requant), std::move(scaling->weights),
                        std::move(scaling->bias)};
}

template <class T>
ir::ValueId constant_like(Graph& graph, ir::ValueId old, const std::vector<T>& elements) {
  return std::ranges::equal(graph[old].elements<T>(), elements)
             ? old
             : ir::constant(graph, graph[old].shape, elements);
}

// A function at the LUT's 1026 inputs, `step` apart.
std::vector<float> at_lut_inputs(const Arithmetic& rules, const ir::Curve& curve, float step) {
  std::vector<float> inputs;
  for (const int count : lut_inputs(rules)) inputs.push_back(static_cast<float>(count) * step);
  return ir::evaluate(curve, inputs);
}

// SiLU and its kin are 0 below -8 and x above 8, so one table in real units serves every layer, and
// a whole network runs as one job without reloading it.
std::optional<Counting> with_shared_lut(const Arithmetic& rules, const ir::Curve& curve,
                                        fb::Quant to) {
  // A gain and whole steps of an offset go to the output converter, and the rest into the entries.
  const float zero = static_cast<float>(to.zero()) + curve.offset / to.scale();
  if (zero < -129 || zero > 127) return std::nullopt;
  to = {to.scale() / curve.gain, std::max(static_cast<int32_t>(std::ceil(zero)), -128)};
  const float rest = (zero - static_cast<float>(to.zero())) * to.scale();
  if (rest < -4) return std::nullopt;
  constexpr float kStep = 8.F / kLutSteps;
  constexpr float kCountsPerOne = 4096;
  fb::NpuLutT lut{.slope = static_cast<int16_t>(kCountsPerOne * kStep / 32)};
  for (const float value : at_lut_inputs(rules, {curve.function, 1, rest}, kStep)) {
    lut.entries.push_back(
        static_cast<int16_t>(std::min(std::nearbyint(value * kCountsPerOne), 32767.F)));
  }
  auto counting = counting_in(kStep, output_scale(rules, 1 / kCountsPerOne, to));
  return counting && add_lut(rules, counting->requant, std::move(lut)) ? counting : std::nullopt;
}

std::optional<Counting> with_own_lut(const Arithmetic& rules, const ir::Curve& curve, fb::Quant to,
                                     float reach) {
  const float step = reach / static_cast<float>(kLutSteps - rules.lut_overlap);
  fb::NpuLutT lut;
  for (const int8_t byte : ir::quantized(at_lut_inputs(rules, curve, step), to))
    lut.entries.push_back(static_cast<int16_t>(128 * byte));
  auto counting = counting_in(step, output_scale(rules, 1, {128, 0}));
  if (counting) add_lut(rules, counting->requant, std::move(lut));
  return counting;
}

// The active range takes a quarter of the table, which keeps the twin's small. Entries hold eighths
// of an output step.
std::optional<Counting> with_interpolated_lut(const Arithmetic& rules, const ir::Curve& curve,
                                              fb::Quant to, float width) {
  constexpr float kEighths = 8;
  const float step = 2 * width / kLutSteps;
  fb::NpuLutT lut;
  for (const float value : at_lut_inputs(rules, curve, step)) {
    const float level =
        std::isnan(value) ? -128 : value / to.scale() + static_cast<float>(to.zero());
    lut.entries.push_back(static_cast<int16_t>(
        kLutStep * std::nearbyint(kEighths * std::clamp(level, -128.F, 127.5F))));
  }
  auto counting = counting_in(step / kLutStep, output_scale(rules, 1, {kLutStep * kEighths, 0}));
  if (counting) add_lut(rules, counting->requant, std::move(lut));
  return counting;
}

std::optional<Counting> counting_for(const Arithmetic& rules, const ir::Curve& curve,
                                     fb::Quant to) {
  const fb::Function& function = curve.function;
  const UnaryKind kind = function.kind();
  const bool is_linear =
      kind == UnaryKind::Identity ||
      (kind == UnaryKind::Clip &&
       ir::quantized({function.alpha(), function.beta()}, to) == std::vector<int8_t>{-128, 127});
  if (is_linear || (is_relu(function) && rules.has_relu)) {
    const double count = to.scale() / kCountsPerStep;
    auto counting = counting_in(count, output_scale(rules, count, to));
    if (is_linear || !counting) return counting;
    counting->requant.low = 0;
    counting->requant.high =
        static_cast<int32_t>(std::min<double>(std::nearbyint(function.beta() / count), INT32_MAX));
    return counting;
  }
  const auto [low, high] = ir::active_range(curve, to);
  if (rules.interpolates_lut) return with_interpolated_lut(rules, curve, to, high - low);
  const float reach = std::max(-low, high);
  const bool shares =
      (kind == UnaryKind::Silu || kind == UnaryKind::HardSwish || kind == UnaryKind::Gelu) &&
      reach > 2;
  const auto shared = shares ? with_shared_lut(rules, curve, to) : std::nullopt;
  return shared ? shared : with_own_lut(rules, curve, to, reach);
}

}  // namespace

std::optional<ConvArithmetic> arithmetic_of(const Arithmetic& rules, const Graph& graph,
                                            const Node& conv) {
  const fb::Quant to = graph[conv.outputs[0]].quant.single();
  return with_multipliers(graph, conv,
                          counting_for(rules, ir::Curve::of(*conv.as<fb::ConvT>()), to), to);
}

std::optional<ConvArithmetic> arithmetic_with_sum(const Arithmetic& rules, const Graph& graph,
                                                  const Node& conv, fb::Quant residual,
                                                  fb::Quant to) {
  // The residual's scale is a whole number of counts, so its converter has nothing to round.
  const double gain =
      std::clamp(std::nearbyint(kCountsPerStep * residual.scale() / to.scale()), 1.0, 32767.0);
  const double count = residual.scale() / gain;
  if (count < to.scale() / (kCountsPerStep * kCountsPerStep))
    return std::nullopt;  // the counts could overflow
  std::optional<Counting> counting = counting_in(count, output_scale(rules, count, to));
  if (!counting) return std::nullopt;
  counting->requant.residual_zero = static_cast<int8_t>(residual.zero());
  counting->requant.residual_gain = static_cast<int16_t>(gain);
  return with_multipliers(graph, conv, std::move(counting), to);
}

ir::ValueId add_lowered(Graph& graph, const Node& conv, ConvArithmetic arithmetic,
                        std::optional<ir::ValueId> residual) {
  fb::ConvT op = *conv.as<fb::ConvT>();
  op.npu_requant = std::make_unique<fb::NpuRequantT>(std::move(arithmetic.requant));
  std::vector inputs{conv.inputs[0], constant_like(graph, conv.inputs[1], arithmetic.weights),
                     constant_like(graph, conv.inputs[2], arithmetic.bias)};
  if (residual) {
    op.residual = fb::Residual::BeforeActivation;
    inputs.push_back(*residual);
  }
  return passes::add_conv(graph, conv, op, inputs);
}

}  // namespace knap::rockchip
