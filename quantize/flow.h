// From the flags to a scheme and each layer's precision, by calibration or from a file.
#pragma once

#include "compiler/import/identity.h"
#include "quantize/handover.h"
#include "quantize/search/layer_precision.h"
#include "quantize/search/quantize.h"

namespace knap::quantize {

// Of layers that left INT8 for the outputs' sake.
struct Repair {
  LayerNames layers;
  double pure_microseconds = 0;  // the estimate for a frame without it
};

struct Choices {
  LayerPrecisions layers;
  Scheme scheme;                   // for INT8
  partition::MeasuredPeaks peaks;  // for a build without it
  Repair repair;
};

using AfterTrial = std::function<void(const ir::Graph& graph, Choices& choices,
                                      const Calibration& data, const BackEnd& back_end)>;

struct FlowOptions {
  Options calibration;
  LayerPrecisions layer_precisions;
  std::optional<double> max_error;
  bool pure = false;  // no repair
  std::string load_ranges, save_ranges;
  const import::Identity* source = nullptr;  // needed with either
  bool in_npu_form = false;
  AfterTrial after_trial;
  Handover* handover = nullptr;  // needs `source` too
};

// Equalises the graph. With samples, it repairs what is too far from float, and says how close the
// rest is.
Choices choose_int8(ir::Graph& graph, const BackEnd& back_end, const FlowOptions& options,
                    Log& log);

// For a build without INT8, where samples only serve to fit FP16 layers to their values.
Choices choose_floats(const ir::Graph& graph, const Target& target, Precision usual,
                      const FlowOptions& options, Log& log);

}  // namespace knap::quantize
