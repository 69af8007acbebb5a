// Where to cut a layer's channels into bands, and how much of its rounding noise that saves.
#pragma once

#include "quantize/bands/bands.h"
#include "quantize/statistics/extremes.h"

namespace knap::quantize {

struct BandOffer {
  const ir::Node* layer;
  std::vector<float> gains;
  double saving;  // a share of the noise's energy, as the readers weigh it
  int more_tasks;
};

// For the layers whose outputs are `wanted`, or else for all that would gain. An offer depends on
// those for the layers before it that share its channels' order.
std::vector<BandOffer> offer_bands(const ir::Graph& graph, const Extremes& extremes,
                                   const std::set<ir::ValueId>* wanted = nullptr);

}  // namespace knap::quantize
