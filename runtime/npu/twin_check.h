// Compares the NPU with the CPU twins of its layers, on made-up input.
#pragma once

#include "runtime/npu/offload.h"

namespace knap::npu {

enum class Verdict { kAgrees, kDiffers, kTimedOut };

// Checks the stretch that starts at step `first`. Leaves noise in the arena.
Verdict check_stretch(const Program& program, Offload& offload, size_t first,
                      FunctionRef<void(size_t step)> run_twin);

// How far an FP16 result may lie from the twin's, which adds in another order.
float fp16_tolerance(const View& twin);

// Whether the element that is stored `index`th in a blocked tensor only fills up its block.
bool is_padding(const TensorType& type, int64_t index);

}  // namespace knap::npu
