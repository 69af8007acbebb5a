#pragma once

#include "quantize/scheme/scheme.h"
#include "quantize/search/back_end.h"
#include "quantize/statistics/calibrate.h"

namespace knap::quantize {

// How much clipping a tensor bears shows only in the model's outputs. This tries tighter and looser
// ranges, and keeps what brings the outputs closer to float on the calibration data.
// Its work is bounded. True if a range changed.
bool refine_ranges(const ir::Graph& graph, const Statistics& statistics, const Calibration& data,
                   const BackEnd& back_end, Scheme& scheme, Log& log);

}  // namespace knap::quantize
