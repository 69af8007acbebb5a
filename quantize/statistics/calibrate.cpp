#include "quantize/statistics/calibrate.h"

#include "quantize/samples/non_finite.h"

namespace knap::quantize {

Statistics calibrate(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
                     const Calibration& data, Log& log, const Importance& importance) {
  Statistics statistics;
  std::vector<float> real;
  observe(graph, watched, data, log, "calibrating",
          [&](ir::ValueId value, const View& view, size_t sample) {
            Histogram& histogram = statistics[value];
            const auto known = importance.find(value);
            for_surfaces(view, [&](const Surface& surface) {
              std::span<const uint32_t> weights;
              if (known != importance.end())
                weights = std::span(known->second).subspan(surface.first_channel, surface.lanes);
              if (surface.lanes == surface.step)
                return histogram.add(
                    {surface.data, static_cast<size_t>(surface.pixels * surface.lanes)}, weights);
              real.resize(surface.pixels * surface.lanes);
              for (int64_t pixel = 0; pixel < surface.pixels; ++pixel) {
                std::copy_n(surface.data + pixel * surface.step, surface.lanes,
                            &real[pixel * surface.lanes]);
              }
              histogram.add(real, weights);
            });
            if (!histogram.all_finite()) blame_non_finite(graph, value, data, sample);
          });
  return statistics;
}

}  // namespace knap::quantize
