#pragma once

#include <map>

#include "quantize/region.h"

namespace knap::quantize {

using Quants = std::map<ir::ValueId, fb::Quant>;

// The graph with its region in INT8, given a scale for each measured value.
// Convolutions come out without their `requant`, which is the target's to fill in.
ir::Graph to_int8(const ir::Graph& graph, const Region& region, const Quants& quants);

}  // namespace knap::quantize
