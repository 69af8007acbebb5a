// Convolutions in the NPU's FP16, between casts.
#pragma once

#include "compiler/target.h"

namespace knap::rk3588 {

// Those of the layers that the NPU can run and that FP16 can hold, scaled if need be.
// The rest of the graph stays as it is.
void convolutions_to_fp16(ir::Graph& graph, bool proven_only, const LayerNames& layers,
                          const passes::MeasuredPeaks& measured);

}  // namespace knap::rk3588
