// From the flags to a plan and each layer's precision, by calibration or from a file.
#pragma once

#include "compiler/import/identity.h"
#include "quantize/search/layer_precision.h"
#include "quantize/search/quantize.h"

namespace knap::quantize {

struct FlowOptions {
  Options calibration;
  LayerPrecisions layer_precisions;
  std::optional<double> max_error;
  std::string load_ranges, save_ranges;
  const import::Identity* source = nullptr;  // needed with either
};

// Rewrites the graph to INT8, and says how close that is if there are samples.
// Gives each layer's precision; those outside INT8 are still FP32.
LayerPrecisions quantize(ir::Graph& graph, const Target& target, const FlowOptions& options,
                         Log& log);

// The same choice for a build without INT8, where samples only serve to fit FP16 layers to
// their values.
LayerPrecisions float_precisions(const ir::Graph& graph, const Target& target, Precision usual,
                                 const FlowOptions& options, Log& log,
                                 passes::MeasuredPeaks& measured);

}  // namespace knap::quantize
