// A last convolution's channels often hold different things, such as boxes and scores, which the
// model then slices apart. Each such part gets a scale of its own, at no cost when it runs.
#pragma once

#include <map>

#include "quantize/rewrite/region.h"

namespace knap::quantize {

struct Parts {
  std::vector<ir::ValueId> values;  // views of the convolution's result, with no channel in common
  std::vector<size_t> of_channel;   // an index into `values`
};

// Turns slices of a function of a last convolution into functions of its slices.
void slice_before_functions(ir::Graph& graph);

// By the convolution's result.
std::map<ir::ValueId, Parts> find_parts(const ir::Graph& graph);

// The values of all parts.
std::vector<ir::ValueId> part_values(const ir::Graph& graph);

}  // namespace knap::quantize
