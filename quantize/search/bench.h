// Where the search tries a scheme out.
#pragma once

#include "quantize/analysis/trial.h"
#include "quantize/scheme/scheme.h"
#include "quantize/search/back_end.h"
#include "quantize/search/layer_precision.h"

namespace knap::quantize {

// The graphs that it is given are the one that it was made with, equalised or not.
class Bench {
 public:
  Bench(const ir::Graph& graph, const Calibration& data, const BackEnd& end, size_t samples);

  // As the target would run it, on all samples of the trial.
  Verdict judge(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers) const;
  // With the CPU's arithmetic, and FP32 for what is not INT8, on the held-back samples if there are
  // any.
  Verdict judge_quickly(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers,
                        size_t samples = SIZE_MAX) const;
  // Estimated microseconds for a frame.
  double frame_time(const ir::Graph& graph, Scheme& scheme, const LayerPrecisions& layers) const;

  const BackEnd& back_end;
  const Trial trial;
};

}  // namespace knap::quantize
