// Rewrites that keep a graph's results. Each has its own file.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::passes {

// An FP16 export rounds its input, which would come between the image and its first layer.
void keep_pixels_exact(ir::Graph& whole);
// Merges chains of reshapes, transposes and slices.
void merge_views(ir::Graph& graph);
// Finds SiLU and its kin where they are spelled out.
void find_activations(ir::Graph& graph);
// Moves elementwise work from behind a dense layer's views to its convolution.
void hoist_to_conv(ir::Graph& graph);
// Likewise for transposed and 1-D convolutions.
void hoist_over_pixel_moves(ir::Graph& graph);
// Folds a per-channel product or sum, such as BatchNormalization, into the convolution before it.
void fold_into_conv(ir::Graph& graph);
// Turns arithmetic with one number into a function of one value.
void fold_scalars(ir::Graph& graph);
void fuse_padding(ir::Graph& graph);
void fuse_activations(ir::Graph& graph);
// Strided slices that are joined and convolved (a Focus stem) become one strided convolution.
void fuse_focus(ir::Graph& graph);

// Moves work from a first convolution into the image input: 2x2 pixels become channels where that
// saves multiplies, or `always`, and padding moves where the channels' means differ.
void pack_stem(ir::Graph& graph, bool always);
// A wide maximum at stride 1 becomes a chain of ones with at most this window.
void chain_wide_pools(ir::Graph& graph, int64_t window);
// Gives the activation of each convolution that is `chosen` a node of its own.
void unfuse_activations(ir::Graph& graph, FunctionRef<bool(const ir::Node& conv)> chosen);
// Sums that only 1x1 layers read go into their weights, and a gate's shortcut into the gate.
void fold_sums(ir::Graph& graph);
// A spelled-out LayerNorm becomes one operator, and so does a softmax with its guards.
void fuse_rows(ir::Graph& graph);
// A float convolution that only weighs a softmax's result becomes a matrix product.
void weigh_probabilities(ir::Graph& graph);
// Layers that read one tensor through equal views get one view, and so one conversion.
void share_views(ir::Graph& graph);
// A change of type beside a change of layout, or behind the image, becomes part of that.
void fuse_conversions(ir::Graph& graph);
// Adds into the store of an FP32 convolution.
void fuse_residuals(ir::Graph& graph);

}  // namespace knap::passes
