#pragma once

#include <functional>
#include <string>

#include "compiler/target.h"
#include "quantize/plan/plan.h"
#include "quantize/statistics/calibrate.h"

namespace knap::quantize {

struct Options {
  std::string calibration;  // a folder or a list
  import::ImageOptions image;
  RangeMethod ranges = RangeMethod::kMse;
  // Min/max ranges and nearest rounding, in one pass over the data.
  bool quick = false;
  // Sees the float graph that the INT8 one stands for, value by value.
  std::function<void(const ir::Graph&)> after_equalizing = nullptr;
  bool all_samples = false;  // even those far from the rest
};

// Changes of form that INT8 needs. A plan's values are those of the graph after this.
void prepare(ir::Graph& graph);

// Equalises the prepared graph, and decides the rest. `statistics` receives the histograms.
Plan make_plan(ir::Graph& graph, const Calibration& data, const Target& target,
               const Options& options, Log& log, Statistics* statistics = nullptr);

}  // namespace knap::quantize
