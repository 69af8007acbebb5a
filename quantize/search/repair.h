// Takes layers out of INT8 where the outputs are too far from float.
#pragma once

#include "quantize/search/bench.h"

namespace knap::quantize {

struct RepairRequest {
  const ir::Graph& graph;  // equalised
  Scheme& scheme;
  const Bench& bench;
  const Calibration& data;
  LayerPrecisions layers;
  LayerPrecisions fixed;            // by the user
  double quickest_time;             // of a frame, before anything was spent on accuracy
  std::optional<double> max_error;  // in place of the limits of each output's kind
};

// `verdict` is that of the request's layers. Refuses a `max_error` that cannot be met.
LayerPrecisions repair(const RepairRequest& request, const Verdict& verdict, Log& log);

}  // namespace knap::quantize
