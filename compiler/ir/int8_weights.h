#pragma once

#include "compiler/ir/graph.h"

namespace knap::ir {

struct QuantizedWeights {
  std::vector<int8_t> weights;
  std::vector<int32_t> bias;  // with the input's zero points folded in
  std::vector<float> units;   // for each output channel, the real value of one count of the sum
};

// Symmetric, with a scale for each output channel. The input's scales are folded into the weights
// first, so they may differ by channel.
QuantizedWeights quantize_weights(const Shape& shape, std::span<const float> weights,
                                  std::span<const float> bias, int64_t groups, const Quant& input);

}  // namespace knap::ir
