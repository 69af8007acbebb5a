// Which layers to take out of INT8 for the most accuracy at each price.
#pragma once

#include "quantize/search/harm.h"

namespace knap::quantize {

// Sets of the harms' layers, from none to all, by rising time. `wide` has each one's precision
// then.
std::vector<LayerNames> ways_to_widen(const ir::Graph& graph, const std::vector<LayerHarm>& harms,
                                      const LayerPrecisions& wide, const Target& target);

}  // namespace knap::quantize
