#include "quantize/statistics/extremes.h"

#include <cmath>

#include "quantize/samples/non_finite.h"

namespace knap::quantize {
namespace {

// False at a NaN or an infinity.
bool widen(const Surface& surface, std::span<Range> channels) {
  using Four = float __attribute__((vector_size(16)));
  constexpr int64_t kParts = kLanes / 4;
  std::array<Four, kParts> low{}, high{}, zero{};
  // A plain surface is taken as if it were blocked, and a last block's spare lanes are left out
  // below.
  const int64_t count = surface.pixels * surface.step;
  const auto add = [&](const float* values) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kParts; ++i) {
      Four part;
      std::memcpy(&part, values + 4 * i, sizeof part);
      low[i] = part < low[i] ? part : low[i];
      high[i] = part > high[i] ? part : high[i];
      zero[i] += part * 0.F;
    }
  };
  int64_t at = 0;
  for (; at + kLanes <= count; at += kLanes) add(surface.data + at);
  std::array<float, kLanes> rest{};
  std::copy(surface.data + at, surface.data + count, rest.begin());
  add(rest.data());
  bool is_finite = true;
  for (int64_t lane = 0; lane < kLanes; ++lane) {
    if (lane % surface.step >= surface.lanes) continue;
    Range& range = channels[surface.first_channel + lane % surface.step];
    range = {std::min(range.low, low[lane / 4][lane % 4]),
             std::max(range.high, high[lane / 4][lane % 4])};
    is_finite &= zero[lane / 4][lane % 4] == 0;
  }
  return is_finite;
}

}  // namespace

Extremes measure_extremes(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
                          const Calibration& data, Log& log) {
  Extremes extremes;
  observe(graph, watched, data, log, "equalising",
          [&](ir::ValueId value, const View& view, size_t sample) {
            std::vector<Range>& channels = extremes[value];
            channels.resize(view.shape.rank() == 4 ? view.shape[1] : 1, {0, 0});
            for_surfaces(view, [&](const Surface& surface) {
              if (!widen(surface, channels)) blame_non_finite(graph, value, data, sample);
            });
          });
  return extremes;
}

}  // namespace knap::quantize
