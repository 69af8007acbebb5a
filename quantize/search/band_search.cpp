#include "quantize/search/band_search.h"

namespace knap::quantize {

Bands choose_bands(const ir::Graph& graph, const Extremes& extremes, const LayerPrecisions& layers,
                   const std::vector<LayerHarm>& measured, double frame, const Target& target) {
  // A share of the frame has to save this many times that share of the harm.
  constexpr double kPrice = 0.3, kMostTime = 0.17, kLeastTask = 20;
  // A small saving is lost again where other inputs go past a band's range.
  constexpr double kLeastSaving = 0.7;
  std::vector<BandOffer> offers = offer_bands(graph, extremes);
  std::erase_if(offers, [&](const BandOffer& offer) {
    return offer.saving < kLeastSaving || layers.at(offer.layer->origin.name) != Precision::kInt8;
  });
  if (offers.empty()) return {};
  std::map<std::string, double> harms;
  std::vector<double> sorted;
  for (const auto& [name, harm] : measured) sorted.push_back(harms[name] = harm);
  // The few worst layers would hide all others, and are the repair's.
  std::ranges::sort(sorted, std::greater());
  double all_harm = 0;
  for (const double harm : sorted) all_harm += std::min(harm, sorted[sorted.size() / 12]);

  // A layer's harm includes the rounding of its input, and a tensor's is in both layers beside it.
  const auto worth = [&](const BandOffer& offer) {
    double behind = 0;
    for (const ChannelReader& reader :
         readers_of_factors(graph, banded_value(graph, *offer.layer).value()))
      behind += harms[reader.conv->origin.name];
    return std::min(harms[offer.layer->origin.name], behind) * offer.saving / offer.more_tasks;
  };
  std::ranges::stable_sort(offers, std::greater(), worth);
  const double task = std::max<double>(target.traits().costs.layer, kLeastTask);
  std::set<ir::ValueId> wanted;
  double time = 0;
  for (const BandOffer& offer : offers) {
    if (time > kMostTime * frame || worth(offer) < kPrice * all_harm * std::min(task / frame, 0.01))
      break;
    time += task * offer.more_tasks;
    wanted.insert(offer.layer->outputs[0]);
  }
  Bands bands;
  for (BandOffer& offer : offer_bands(graph, extremes, &wanted))
    bands[offer.layer->outputs[0]] = std::move(offer.gains);
  return bands;
}

}  // namespace knap::quantize
