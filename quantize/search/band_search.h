// Which layers are worth splitting into bands.
#pragma once

#include "quantize/bands/band_choice.h"
#include "quantize/search/harm.h"

namespace knap::quantize {

// Those that save the most harm for their time, up to a share of the `frame`, in microseconds.
Bands choose_bands(const ir::Graph& graph, const Extremes& extremes, const LayerPrecisions& layers,
                   const std::vector<LayerHarm>& measured, double frame, const Target& target);

}  // namespace knap::quantize
