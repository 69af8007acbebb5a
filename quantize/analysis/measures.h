// What an output is, found from the graph and its values, and what a user would lose by its errors.
#pragma once

#include <functional>
#include <span>

#include "compiler/ir/graph.h"

namespace knap::quantize {

// For a figure that grows in proportion to the rounding errors. docs/quantization.md has the
// values.
struct Limits {
  double wanted;     // is repaired where that is cheap
  double tolerable;  // and this at any price
};

// Of the relative RMS error, for what has no measure of its own.
inline constexpr Limits kPlainLimits{0.04, 0.1};
inline constexpr const char* kPlainUnit = "of error";

// Summed over samples.
struct Tally {
  double part = 0, whole = 0;
};

using Values = std::span<const float>;

struct Measure {
  std::string unit;  // follows a percentage in a message
  Limits limits;
  std::function<Tally(Values actual, Values exact)> tally;
  std::function<double(double ratio)> figure = std::identity();
};

// None if the output is of no known kind, or if the samples show too little of it.
std::vector<Measure> measures_for(const ir::Graph& graph, ir::ValueId output,
                                  const std::vector<Values>& samples);

}  // namespace knap::quantize
