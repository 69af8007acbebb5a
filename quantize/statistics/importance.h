#pragma once

#include <map>
#include <vector>

#include "compiler/ir/graph.h"

namespace knap::quantize {

// For each channel of a value, a whole number in proportion to how much an error there matters: the
// squared weights that read it, times the importance of what those compute. A channel with large
// values often has small weights, and then should not set the range. Values that anything else
// reads have no entry.
using Importance = std::map<ir::ValueId, std::vector<uint32_t>>;

Importance channel_importance(const ir::Graph& graph);

// For each input channel, the sum of its squared weights, each filter's times its entry.
std::vector<double> weight_energy(const ir::Graph& graph, const ir::Node& conv,
                                  const std::vector<double>& filters);

}  // namespace knap::quantize
