#include "quantize/bands/band_choice.h"

#include <cmath>
#include <numeric>

#include "quantize/statistics/importance.h"

namespace knap::quantize {
namespace {

constexpr int kMostCuts = 3;
// A cut has to save this share of what is left.
constexpr double kLeastSaving = 0.25;
// A channel that was quiet in calibration may not be later.
constexpr float kMostGain = 64, kRoom = 1.25F;
// A gain deepens the dip below zero too, which takes levels from all channels.
constexpr float kDipWeight = 4;

struct Channel {
  int64_t index;
  int block = 0;  // earlier layers' bands hold it there
  float size = 0;
  double weight = 0;
};

using Cuts = std::set<size_t>;  // with both ends

void weigh(std::vector<Channel>& channels, const ir::Graph& graph, ir::ValueId value,
           const std::vector<Range>& seen) {
  std::vector<double> energy(channels.size());
  for (const auto& [conv, first] : readers_of_factors(graph, value)) {
    const ir::Value& weights = graph[conv->inputs[1]];
    const std::vector<double> read =
        weight_energy(graph, *conv, std::vector<double>(weights.shape[0], 1));
    for (size_t c = 0; c < energy.size(); ++c) energy[c] += read[first + c];
  }
  for (Channel& channel : channels) {
    channel.size = std::max(seen[channel.index].high, -kDipWeight * seen[channel.index].low);
    channel.weight = energy[channel.index];
  }
  std::ranges::stable_sort(
      channels, {}, [](const Channel& channel) { return std::pair(channel.block, -channel.size); });
}

// Gives the noise's energy.
double set_gains(std::span<const Channel> channels, const Cuts& cuts, std::vector<float>& gains) {
  const float largest = std::ranges::max(channels, {}, &Channel::size).size;
  double noise = 0;
  for (auto first = cuts.begin(), end = std::next(first); end != cuts.end(); ++first, ++end) {
    const auto band = channels.subspan(*first, *end - *first);
    const float room = largest / (kRoom * std::ranges::max(band, {}, &Channel::size).size);
    const float gain = std::floor(8 * std::clamp(std::isnan(room) ? 1 : room, 1.F, kMostGain)) / 8;
    for (const Channel& channel : band) {
      gains[channel.index] = gain;
      noise += channel.weight / (gain * gain);
    }
  }
  return noise;
}

std::optional<BandOffer> cut(std::vector<Channel>& channels, const ir::Node& layer) {
  // An NPU computes 32 channels at once, and stores 16.
  const size_t grain = channels.size() < 64 ? 16 : 32;
  std::vector<float> gains(channels.size());
  Cuts cuts{0, channels.size()};
  const double whole = set_gains(channels, cuts, gains);
  double noise = whole;
  for (int round = 0; round < kMostCuts; ++round) {
    std::pair<double, size_t> best{(1 - kLeastSaving) * noise, 0};
    for (size_t at = grain; at < channels.size(); at += grain) {
      Cuts more = cuts;
      more.insert(at);
      best = std::min(best, {set_gains(channels, more, gains), at});
    }
    if (!cuts.insert(best.second).second) break;
    noise = best.first;
    if (noise < whole / 50) break;
  }
  if (cuts.size() == 2 || !std::isnormal(whole)) return std::nullopt;
  set_gains(channels, cuts, gains);
  for (size_t i = 0, cuts_passed = 0; i < channels.size(); ++i)
    channels[i].block += static_cast<int>(cuts_passed += cuts.count(i));
  return BandOffer{&layer, gains, 1 - noise / whole, static_cast<int>(cuts.size()) - 2};
}

}  // namespace

std::vector<BandOffer> offer_bands(const ir::Graph& graph, const Extremes& extremes,
                                   const std::set<ir::ValueId>* wanted) {
  std::vector<BandOffer> offers;
  for (const ir::NodeId id : graph.order()) {
    const std::optional<ChannelOrder> order = channel_order_from(graph, graph[id]);
    if (!order) continue;
    std::vector<Channel> channels;
    for (int64_t c = 0; c < graph[graph[id].outputs[0]].shape[1]; ++c) channels.push_back({c});
    for (const ir::Node* layer : order->layers) {
      const std::optional<ir::ValueId> value = banded_value(graph, *layer);
      if (!value || !extremes.contains(*value) ||
          (wanted != nullptr && !wanted->contains(layer->outputs[0])))
        continue;
      weigh(channels, graph, *value, extremes.at(*value));
      if (std::optional<BandOffer> offer = cut(channels, *layer))
        offers.push_back(std::move(*offer));
    }
  }
  return offers;
}

}  // namespace knap::quantize
