// Rewrites that put the work between two layers into forms which the NPU has: mostly into further
// convolutions. They run on a graph that has its types, and keep only what the target takes.
#pragma once

#include "compiler/partition/precisions.h"

namespace knap::forms {

// A layer that one of them adds in a float part of the graph joins the wishes.
struct Request {
  ir::Graph& graph;
  const Target& target;
  partition::Fp16Wishes& wishes;
};

// Groups, dilations, strides and depths that are past the NPU's limits.
void fit_convolutions(const Request& request);
// A last 1x1 layer moves in front of a transposed convolution's spreading of pixels.
void postpone_spreads(const Request& request);
// Averages become depthwise convolutions, and a global maximum a chain of small ones.
void fit_pools(const Request& request);
// Slices, joins and shuffles of channels at any offset go into their readers' weights.
void fold_channel_moves(const Request& request);
// A dense layer's gate, scale and residual move in front of its views, where they can fuse.
void hoist_into_dense_layers(const Request& request);
// Views before an FP16 layer that leave every element in its place become one.
void shorten_views(const Request& request);
// In FP16, activations, scales, shifts and sums join a convolution, or get one of their own.
void fuse_half_stages(const Request& request);
// An operand that the NPU cannot stretch gets its full size first.
void spell_out_broadcasts(const Request& request);
// The maximum or minimum of two INT8 tensors, for an NPU that can only add.
void extremes_as_sums(const Request& request);
// Products of two computed matrices, if by the estimate that pays.
void pack_products(const Request& request);

}  // namespace knap::forms
