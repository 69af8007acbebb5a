#include "compiler/ir/active_range.h"

#include <cmath>

#include "compiler/ir/fold.h"
#include "compiler/ir/tables.h"

namespace knap::ir {

std::pair<float, float> active_range(const fb::Function& function, fb::Quant quant) {
  constexpr int kOctaves = 40;
  constexpr int kPerOctave = 32;
  const auto edge = [&](float sign) {
    // From far out towards zero, until the result first changes.
    std::vector<float> inputs;
    for (int i = kOctaves * kPerOctave; i >= -kOctaves * kPerOctave; --i) {
      inputs.push_back(sign * std::exp2(static_cast<float>(i) / kPerOctave));
    }
    const std::vector<int8_t> results = quantized(evaluate(function, inputs), quant);
    const auto changed =
        std::ranges::find_if(results, [&](int8_t result) { return result != results[0]; });
    return inputs[changed - results.begin() - 1];
  };
  return {edge(-1), edge(1)};
}

}  // namespace knap::ir
