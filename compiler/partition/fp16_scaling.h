// Which powers of two bring a convolution's input, weights and result into FP16's range.
#pragma once

#include "compiler/partition/value_sizes.h"

namespace knap::partition {

// By channel: the halves hold the real values times two to this power. It may be empty if all are
// 0.
using Exponents = std::vector<int>;

inline bool is_unscaled(const Exponents& exponents) {
  return std::ranges::all_of(exponents, [](int exponent) { return exponent == 0; });
}

struct HalfScaling {
  Exponents input, output;
  // If not, FP32 does it after the layer. Only a plain ReLU commutes with the scales, and a huge
  // bias would leave the products no bits.
  bool keeps_activation = true, keeps_bias = true;

  bool is_plain() const { return is_unscaled(input) && is_unscaled(output); }
  bool ends_in_halves() const { return keeps_activation && keeps_bias; }
};

// By the output of each node that computes in FP16.
using HalfScalings = std::map<ir::ValueId, HalfScaling>;

// For the FP32 convolutions that `wanted` accepts. One that is missing has to stay FP32.
// A layer's input keeps the exponents of the layer before it where it can, and a layer whose values
// are of ordinary sizes is not scaled.
HalfScalings choose_fp16_scaling(const ir::Graph& graph, const MeasuredPeaks& measured,
                                 FunctionRef<bool(const ir::Node&)> wanted);

// Adds the constants that such a layer reads: its weights as FP16, and its bias.
std::pair<ir::ValueId, ir::ValueId> scaled_parameters(ir::Graph& graph, const ir::Node& conv,
                                                      const HalfScaling& scaling);

}  // namespace knap::partition
