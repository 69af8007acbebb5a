#include "quantize/weights.h"

#include <cmath>

namespace knap::quantize {

QuantizedWeights quantize_weights(const ir::Value& weights, const ir::Value& bias, int64_t groups,
                                  const ir::Quant& input) {
  // Leaves half of the accumulator's range to the products.
  constexpr float kMaxBiasCounts = 0x1p30F;
  const Shape& shape = weights.shape;
  const int64_t taps = shape.count(2, 4);
  const int64_t size = shape[1] * taps;
  // Fewer levels keep a very long sum inside 32 bits.
  const float levels = std::min(127.F, std::floor(kMaxBiasCounts / 255 / static_cast<float>(size)));
  require(levels >= 1, "its filters are too long for INT8; use --precision fp32");
  QuantizedWeights result;
  std::vector<float> filter(size);
  for (int64_t output = 0; output < shape[0]; ++output) {
    const int64_t first_channel = output / (shape[0] / groups) * shape[1];
    const float real_bias = bias.elements<float>()[output];
    float unit = std::max(std::abs(real_bias) / kMaxBiasCounts, 1e-30F);
    for (int64_t i = 0; i < size; ++i) {
      filter[i] =
          weights.elements<float>()[output * size + i] * input.scale(first_channel + i / taps);
      require(std::isfinite(filter[i] + real_bias),
              "its weights hold NaN or infinity; export the model again");
      unit = std::max(unit, std::abs(filter[i]) / levels);
    }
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

}  // namespace knap::quantize
