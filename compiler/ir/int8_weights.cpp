#include "compiler/ir/int8_weights.h"

#include <cmath>

namespace knap::ir {

namespace {

// Weights that were quantised before are whole multiples of some step. Finding it to the last bit
// gives the very integers and scales of the model, and so the bytes that other runtimes give.
std::optional<float> original_step(std::span<const float> filter) {
  const float largest =
      std::abs(std::ranges::max(filter, {}, [](float weight) { return std::abs(weight); }));
  for (int attempt = 0; attempt < 128; ++attempt) {
    // 127 is by far the most usual; 128 only fits if the largest is negative.
    const float guess = largest / static_cast<float>(attempt < 2 ? 127 + attempt : 128 - attempt);
    for (const float step : {guess, std::nextafter(guess, 0.F), std::nextafter(guess, largest)}) {
      const auto fits = [&](float weight) {
        return weight / step < 127.5F && std::nearbyint(weight / step) * step == weight;
      };
      if (step > 0 && std::ranges::all_of(filter, fits)) return step;
    }
  }
  return std::nullopt;
}

// Tuned weights lie on a grid too, if not to the last bit, and their largest may have moved in a
// little.
float tuned_step(std::span<const float> filter, float finest) {
  for (int levels = 127; levels > 100; --levels) {
    const float step = finest * (127 / static_cast<float>(levels));
    if (std::ranges::all_of(filter, [&](float weight) {
          return std::abs(weight / step - std::nearbyint(weight / step)) < 1e-3F;
        }))
      return step;
  }
  return finest;
}

}  // namespace

QuantizedWeights quantize_weights(const Shape& shape, std::span<const float> weights,
                                  std::span<const float> bias, int64_t groups, const Quant& input) {
  // Leaves half of the accumulator's range to the products.
  constexpr float kMaxBiasCounts = 0x1p30F;
  require(std::ssize(weights) == shape.count() && std::ssize(bias) == shape[0],
          "its tuned weights do not fit it");
  const int64_t taps = shape.count(2, 4);
  const int64_t size = shape[1] * taps;
  // Fewer levels keep a very long sum inside 32 bits.
  const float levels = std::min(127.F, std::floor(kMaxBiasCounts / 255 / static_cast<float>(size)));
  require(levels >= 1, "its filters are too long for INT8; use --precision fp32");
  QuantizedWeights result;
  std::vector<float> filter(size);
  for (int64_t output = 0; output < shape[0]; ++output) {
    const int64_t first_channel = output / (shape[0] / groups) * shape[1];
    const float real_bias = bias[output];
    float unit = std::max(std::abs(real_bias) / kMaxBiasCounts, 1e-30F);
    for (int64_t i = 0; i < size; ++i) {
      filter[i] = weights[output * size + i] * input.scale(first_channel + i / taps);
      require(std::isfinite(filter[i] + real_bias),
              "its weights hold NaN or infinity; export the model again");
      unit = std::max(unit, std::abs(filter[i]) / levels);
    }
    const auto step = input.scales.size() == 1 ? original_step(weights.subspan(output * size, size))
                                               : std::nullopt;
    unit = step && *step * input.scale(0) >= 0.99F * unit ? *step * input.scale(0)
                                                          : tuned_step(filter, unit);
    double counts = static_cast<double>(real_bias) / unit;
    for (int64_t i = 0; i < size; ++i) {
      const float level = std::nearbyint(filter[i] / unit);
      result.weights.push_back(static_cast<int8_t>(level));
      counts -= static_cast<double>(level) * input.zero(first_channel + i / taps);
    }
    result.bias.push_back(static_cast<int32_t>(std::llrint(counts)));
    result.units.push_back(unit);
  }
  return result;
}

}  // namespace knap::ir
