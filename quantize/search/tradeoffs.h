// What more accuracy would cost in time.
#pragma once

#include "quantize/search/harm.h"

namespace knap::quantize {

struct Tradeoff {
  LayerPrecisions widened;
  double microseconds = 0;  // the estimate for a frame
  double harm = 0;
};

// The first is `layers` as they are. Each later one is dearer, and does less harm. `wide` has the
// precision that a layer would be widened to.
std::vector<Tradeoff> find_tradeoffs(const ir::Graph& graph, Scheme& scheme,
                                     const LayerPrecisions& layers, std::vector<LayerHarm> harms,
                                     const LayerPrecisions& wide, const Bench& bench, Log& log);

}  // namespace knap::quantize
