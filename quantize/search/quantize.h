#pragma once

#include <string>

#include "quantize/scheme/scheme.h"
#include "quantize/search/back_end.h"
#include "quantize/statistics/calibrate.h"

namespace knap::quantize {

struct Options {
  std::string calibration;  // a folder or a list
  import::ImageOptions image;
  RangeMethod ranges = RangeMethod::kMse;
  // Min/max ranges and nearest rounding, in one pass over the data.
  bool quick = false;
  bool all_samples = false;  // even those far from the rest
};

void unfuse_last_curves(ir::Graph& graph);

// Equalises the graph, and decides the rest. `statistics` receives the histograms.
Scheme make_scheme(ir::Graph& graph, const Calibration& data, const BackEnd& back_end,
                   const Options& options, Log& log, Statistics* statistics = nullptr);

}  // namespace knap::quantize
