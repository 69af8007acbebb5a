#include "compiler/ir/active_range.h"

#include <cmath>

#include "compiler/ir/fold.h"
#include "compiler/ir/tables.h"

namespace knap::ir {

std::pair<float, float> active_range(const Curve& curve, fb::Quant quant) {
  constexpr int kOctaves = 40;
  constexpr int kPerOctave = 32;
  const auto edge = [&](float sign) {
    // From far out towards zero, until the result first changes.
    std::vector<float> inputs;
    for (int i = kOctaves * kPerOctave; i >= -kOctaves * kPerOctave; --i) {
      inputs.push_back(sign * std::exp2(static_cast<float>(i) / kPerOctave));
    }
    std::vector<float> outputs = evaluate(curve, inputs);
    // Calibration saw no result far outside the scale's range, so no input from beyond one either.
    // That matters for SiLU with small inputs, which comes back into range further out.
    const std::vector<float> levels = real_values(quant);
    const auto beyond = std::find_if(outputs.rbegin(), outputs.rend(), [&](float y) {
      return y < 2 * (levels.front() - quant.scale()) || y > 2 * (levels.back() + quant.scale());
    });
    if (beyond != outputs.rend() && beyond != outputs.rbegin())
      std::fill(beyond, outputs.rend(), *beyond);
    const std::vector<int8_t> results = quantized(outputs, quant);
    const auto changed =
        std::ranges::find_if(results, [&](int8_t result) { return result != results[0]; });
    return inputs[changed - results.begin() - 1];
  };
  return {edge(-1), edge(1)};
}

}  // namespace knap::ir
