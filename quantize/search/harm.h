// What each layer's rounding does to the outputs.
#pragma once

#include "quantize/search/bench.h"

namespace knap::quantize {

struct LayerHarm {
  std::string name;
  double harm;  // Verdict::harm() with only this layer in INT8, its input and result included
};

// For these layers, in their order. The number of runs is bounded: neighbours that do little harm
// together are not told apart, and share it. `effort` multiplies that bound.
std::vector<LayerHarm> measure_harms(const ir::Graph& graph, Scheme& scheme,
                                     const std::vector<std::string>& names, const Bench& bench,
                                     int effort, Log& log);

}  // namespace knap::quantize
