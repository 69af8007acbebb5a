// No gain passes SiLU and its kin, and an NPU task rounds all its channels to one scale. So a
// layer's channels are sorted into a few bands of like size, and each band is a task with a gain
// after its activation. The readers' weights take the gains out again.
#pragma once

#include <map>

#include "quantize/bands/channel_order.h"

namespace knap::quantize {

// By a layer's output: the gain of each channel, in the order that they had before.
using Bands = std::map<ir::ValueId, std::vector<float>>;

// The layer's result, behind any scale and shift that its table will hold. Nothing unless it takes
// a table, and gains on it can be taken out.
std::optional<ir::ValueId> banded_value(const ir::Graph& graph, const ir::Node& layer);

// False, with the graph unchanged, if one of the layers can't be split so.
bool split_into_bands(ir::Graph& graph, const Bands& bands);

}  // namespace knap::quantize
