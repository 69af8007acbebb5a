#include "quantize/calibrate.h"

#include "compiler/text.h"

namespace knap::quantize {

Statistics calibrate(const ir::Graph& graph, const std::vector<ir::ValueId>& watched,
                     const Calibration& data, Log& log) {
  Statistics statistics;
  std::vector<float> real;
  observe(graph, watched, data, log, "calibrating",
          [&](ir::ValueId value, const View& view, size_t sample) {
            Histogram& histogram = statistics[value];
            for_surfaces(view, [&](const Surface& surface) {
              if (surface.lanes == surface.step)
                return histogram.add(
                    {surface.data, static_cast<size_t>(surface.pixels * surface.lanes)});
              real.resize(surface.pixels * surface.lanes);
              for (int64_t pixel = 0; pixel < surface.pixels; ++pixel) {
                std::copy_n(surface.data + pixel * surface.step, surface.lanes,
                            &real[pixel * surface.lanes]);
              }
              histogram.add(real);
            });
            if (histogram.all_finite()) return;
            fail(KNAP_ERROR_MODEL, joined(data.samples[sample], " "), ": with this sample '",
                 graph[value].name, "' holds NaN or infinity; check the sample, --mean and --std");
          });
  return statistics;
}

}  // namespace knap::quantize
