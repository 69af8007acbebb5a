// Changes of a graph's form that suit the NPU.
#pragma once

#include "compiler/target.h"

namespace knap::rk3588 {

// Leaves only ReLU fused into convolutions: all of them, or those named.
void unfuse_activations(ir::Graph& graph, const LayerNames* layers = nullptr);
// A wide maximum at stride 1 becomes a chain of ones with at most this kernel size.
void chain_wide_pools(ir::Graph& graph, int64_t kernel);
// The NPU upsamples one axis at a time.
void split_upsampling(ir::Graph& graph);
// What no convolution reads runs last, so that it does not interrupt the NPU's job.
void postpone_tail(ir::Graph& graph);

}  // namespace knap::rk3588
