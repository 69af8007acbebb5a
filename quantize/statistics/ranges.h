// From a distribution to a scale and a zero point.
#pragma once

#include "compiler/ir/builder.h"
#include "quantize/statistics/histogram.h"

namespace knap::quantize {

struct Range {
  float low = -ir::kInfinity;
  float high = ir::kInfinity;
};

// The range is first widened to hold zero, which padding needs exactly.
fb::Quant quant_for(Range range);

enum class RangeMethod {
  kMinMax,
  kPercentile,  // leaves out 0.001% at each end
  kKl,          // keeps the distribution's shape
  kMse,         // the least squared error
};

// Rare large values are what a network responds to, and clipping errs all one way, so its error
// weighs more than that of rounding. Chosen by output error over several models.
inline constexpr double kClippingWeight = 4;

// Values outside `useful` count as lying on its edge.
Range choose_range(const Histogram& histogram, Range useful, RangeMethod method = RangeMethod::kMse,
                   double clipping_weight = kClippingWeight);

// What the value's readers apply, through any views. An output, or a reader that is no function of
// one value, counts as the identity.
std::vector<fb::Function> functions_behind(const ir::Graph& graph, ir::ValueId value);

// Outside this range the value's readers give the same result whatever it holds.
Range useful_range(const ir::Graph& graph, ir::ValueId value);

}  // namespace knap::quantize
