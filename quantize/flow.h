// From the flags to a scheme and each layer's precision, by calibration or from a file.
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
  bool in_npu_form = false;
};

struct Choices {
  LayerPrecisions layers;
  Scheme scheme;                   // for INT8
  partition::MeasuredPeaks peaks;  // for a build without it
};

// Equalises the graph, and says how close INT8 will be if there are samples.
Choices choose_int8(ir::Graph& graph, const BackEnd& back_end, const FlowOptions& options,
                    Log& log);

// For a build without INT8, where samples only serve to fit FP16 layers to their values.
Choices choose_floats(const ir::Graph& graph, const Target& target, Precision usual,
                      const FlowOptions& options, Log& log);

}  // namespace knap::quantize
