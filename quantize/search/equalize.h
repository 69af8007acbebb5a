// Cross-layer equalisation: a channel with small values is scaled up in the layer that makes it and
// down in those that read it, so that it gets its share of the tensor's 256 levels.
#pragma once

#include "quantize/scheme/scheme.h"
#include "quantize/statistics/extremes.h"

namespace knap::quantize {

using Gains = decltype(Scheme::gains);

// Only where the result stays the same: between convolutions, through ReLU and its kin.
Gains choose_gains(const ir::Graph& graph, const Extremes& extremes);

bool can_equalize(const ir::Graph& graph, ir::ValueId value);

// Changes weights only, so every other value keeps its id. Refuses gains that do not fit.
void equalize(ir::Graph& graph, const Gains& gains);

}  // namespace knap::quantize
