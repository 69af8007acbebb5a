#include "targets/rockchip/arithmetic/multipliers.h"

#include <cmath>

namespace knap::rockchip {
namespace {

constexpr int kMaxShift = 40;
// From here up, rounding a multiplier moves a byte by an eighth of a step at most.
constexpr int kFineMultiplier = 1024;
// The other half of the accumulator's range is the products'.
constexpr double kMaxBias = 0x1p30;
// Every output converter and table is flat this many counts from zero.
constexpr double kSaturatedCounts = 0x1p29;
// To judge a change of the weights: the RMS of a lively input, in its steps, and the share of the
// weights' norm that does no harm.
constexpr double kLivelyInput = 32;
constexpr double kHarmlessShare = 1.0 / 32;

// One output channel: counts = gain * (weights . input + bias).
struct Filter {
  std::span<int8_t> weights;
  int32_t& bias;
  double gain;
};

// A huge bias comes with a huge gain, which would set the shift for the whole layer.
void tame_if_saturated(Filter& filter) {
  double reach = 0;
  for (const int8_t weight : filter.weights) reach += 128 * std::abs(weight);
  if ((std::abs(static_cast<double>(filter.bias)) - reach) * filter.gain < kSaturatedCounts) return;
  std::ranges::fill(filter.weights, 0);
  filter.bias = static_cast<int32_t>(std::copysign(kMaxBias, filter.bias));
  filter.gain = kSaturatedCounts / kMaxBias;
}

struct Refit {
  int16_t multiplier;
  double error, norm;  // of the weights, in their old steps
};

// `exact` is the multiplier before rounding. Either the weights stay and the nearest one is taken,
// or they shrink to suit the next one up. Both ways the result for an input of zero is kept.
Refit refit(Filter& filter, double exact, FunctionRef<double(size_t index)> input_zero) {
  const double nearest = std::max(std::nearbyint(exact), 1.0);
  const double above = std::max(std::ceil(exact), 1.0);
  const double shrink = exact / above;
  double real_bias = filter.bias, energy = 0, shrunk_error = 0;
  for (size_t i = 0; i < filter.weights.size(); ++i) {
    const double weight = filter.weights[i];
    const double level = std::nearbyint(weight * shrink);
    real_bias += weight * input_zero(i);
    energy += weight * weight;
    shrunk_error += std::pow((level == 0 ? 0 : level / shrink) - weight, 2);
  }
  const double kept_error = energy * std::pow(nearest / exact - 1, 2);
  const bool keeps = kept_error < shrunk_error && std::abs(real_bias) * exact <= kMaxBias * nearest;
  const double chosen = keeps ? nearest : above;
  double bias = real_bias * exact / chosen;
  for (size_t i = 0; i < filter.weights.size(); ++i) {
    if (!keeps) filter.weights[i] = static_cast<int8_t>(std::nearbyint(filter.weights[i] * shrink));
    bias -= filter.weights[i] * input_zero(i);
  }
  filter.bias = static_cast<int32_t>(std::llrint(bias));
  return {static_cast<int16_t>(chosen), std::sqrt(keeps ? kept_error : shrunk_error),
          std::sqrt(energy)};
}

}  // namespace

int shift_for(double gain) {
  int exponent = 0;
  const double fraction = std::frexp(gain, &exponent);
  return std::min(15 - exponent - (std::nearbyint(fraction * 32768) == 32768 ? 1 : 0), kMaxShift);
}

int16_t multiplier(double gain, int shift) {
  return static_cast<int16_t>(std::nearbyint(std::ldexp(gain, shift)));
}

std::optional<fb::NpuScale> output_scale(const Arithmetic& rules, double count, fb::Quant to) {
  const int shift = shift_for(count / to.scale());
  if (shift < 0) return std::nullopt;
  const int scale = multiplier(count / to.scale(), shift) | (rules.avoids_ties ? 1 : 0);
  return fb::NpuScale(static_cast<int16_t>(scale), shift, static_cast<int8_t>(to.zero()));
}

std::optional<Scaling> scale_to_counts(const ir::Graph& graph, const ir::Node& conv, double count,
                                       double tolerance) {
  const ir::Quant& input = graph[conv.inputs[0]].quant;
  const ir::Value& given = graph[conv.inputs[1]];
  const std::span<const int32_t> given_bias = graph[conv.inputs[2]].elements<int32_t>();
  std::vector<int8_t> weights(given.elements<int8_t>().begin(), given.elements<int8_t>().end());
  std::vector<int32_t> bias(given_bias.begin(), given_bias.end());
  const Shape& shape = given.shape;
  const int64_t size = shape.count(1, 4), taps = shape.count(2, 4);
  std::vector<Filter> filters;
  double largest = 0;
  for (int64_t c = 0; c < shape[0]; ++c) {
    filters.push_back(
        {std::span(weights).subspan(c * size, size), bias[c], given.sum_units[c] / count});
    tame_if_saturated(filters.back());
    largest = std::max(largest, filters.back().gain);
  }
  Scaling scaling{.shift = shift_for(largest)};
  if (scaling.shift < 0) return std::nullopt;
  for (int64_t c = 0; c < shape[0]; ++c) {
    Filter& filter = filters[c];
    scaling.multipliers.push_back(multiplier(filter.gain, scaling.shift));
    if (scaling.multipliers.back() >= kFineMultiplier) continue;
    const int64_t first_channel = c / (shape[0] / conv.as<fb::ConvT>()->groups) * shape[1];
    const Refit fitted = refit(filter, std::ldexp(filter.gain, scaling.shift), [&](size_t i) {
      return double{input.zero(first_channel + static_cast<int64_t>(i) / taps)};
    });
    if (fitted.error > kHarmlessShare * fitted.norm &&
        fitted.error * kLivelyInput * filter.gain * count > tolerance)
      return std::nullopt;
    scaling.multipliers.back() = fitted.multiplier;
  }
  scaling.weights = std::move(weights);
  scaling.bias = std::move(bias);
  return scaling;
}

}  // namespace knap::rockchip
