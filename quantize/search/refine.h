// Tries other ranges for the layers that do the most harm, and judges them by the outputs.
#pragma once

#include "quantize/search/harm.h"

namespace knap::quantize {

// Runs on `data` a bounded number of times. True if it changes the scheme.
bool refine_ranges(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers,
                   std::vector<LayerHarm> harms, const Calibration& data, const BackEnd& back_end,
                   Log& log);

}  // namespace knap::quantize
