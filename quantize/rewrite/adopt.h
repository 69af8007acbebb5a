// Models that come quantised.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::quantize {

// Whether the graph rounds its own activations to bytes.
bool is_quantized(const ir::Graph& graph);

// Turns each quantisation and its dequantisation into a clip whose result is pinned to that scale.
// The float passes can then fuse as usual, and the INT8 rewrite rounds every pinned value.
void pin_scales(ir::Graph& graph);

inline bool is_pinned(const ir::Value& value) { return value.pin.has_value(); }

}  // namespace knap::quantize
