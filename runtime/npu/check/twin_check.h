// Compares the NPU with the CPU twins of its layers, on made-up input.
#pragma once

#include "runtime/npu/offload.h"

namespace knap::npu {

// Runs a step on the CPU, in the offload's arena.
using RunTwin = FunctionRef<void(size_t step)>;

enum class Verdict { kAgrees, kDiffers, kTimedOut };

// Runs the stretch up to `runs` times, and leaves noise in the arena. FP16 differences build up
// from layer to layer, so several layers with FP16 are compared with what the NPU itself gives on
// the schedule `alone`, which has Batch::kOneLayer.
Verdict check_stretch(Offload& offload, const Schedule& schedule, const Stretch& stretch,
                      const Schedule& alone, RunTwin run_twin, int runs);

// How far an FP16 result may lie from the twin's, which adds in another order.
float fp16_tolerance(const View& twin);

// Whether the element that is stored `index`th in a blocked tensor only fills up its block.
bool is_padding(const View& view, int64_t index);

}  // namespace knap::npu
