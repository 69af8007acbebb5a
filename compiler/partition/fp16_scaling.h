// How real values are held in FP16, and which powers of two bring a convolution's input, weights
// and result into its range.
#pragma once

#include "compiler/partition/value_sizes.h"

namespace knap::partition {

// By channel, the halves hold real * 2^exponent + zero. A list that is all 0 is left empty.
struct HalfForm {
  std::vector<int> exponents;
  std::vector<float> zeros;

  static HalfForm of(std::vector<int> exponents, std::vector<float> zeros = {});
  int exponent(int64_t channel) const { return exponents.empty() ? 0 : exponents[channel]; }
  float zero(int64_t channel) const { return zeros.empty() ? 0 : zeros[channel]; }
  bool has_one_zero() const { return std::ranges::count(zeros, zero(0)) == std::ssize(zeros); }
  bool is_plain() const { return exponents.empty() && zeros.empty(); }
  auto operator<=>(const HalfForm&) const = default;
};

// An activation's table serves sums from this size up.
inline constexpr float kLeastTableInput = 0x1p-5F;

struct HalfScaling {
  std::vector<HalfForm> inputs;  // a convolution's weights and bias have entries too
  HalfForm output;
  // If not, FP32 does it after the layer. Only straight pieces through zero commute with the
  // scales, and a huge bias would leave the products no bits.
  bool keeps_activation = true, keeps_bias = true;
  float table_offset = 0;  // see Target::table_offset()

  bool is_unscaled() const { return inputs[0].exponents.empty() && output.exponents.empty(); }
  bool ends_in_halves() const { return keeps_activation && keeps_bias; }
};

// By the output of each node that computes in FP16.
using HalfScalings = std::map<ir::ValueId, HalfScaling>;

// The exponents for an FP32 convolution, or nothing if it has to stay FP32. It keeps those `given`
// for its input where it can, and a layer whose values are of ordinary sizes is not scaled.
std::optional<HalfScaling> scale_layer(const ir::Graph& graph, const ir::Node& conv,
                                       const LayerSizes& sizes, const HalfForm* given);

// Adds the constants that such a layer reads: its weights as FP16, and its bias.
std::pair<ir::ValueId, ir::ValueId> scaled_parameters(ir::Graph& graph, const ir::Node& conv,
                                                      const HalfScaling& scaling);

}  // namespace knap::partition
