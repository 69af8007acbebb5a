#pragma once

#include "compiler/ir/graph.h"

namespace knap::import {

// A dynamic quantiser stores tables of embeddings as bytes. Where their rows are all that a model
// dequantises, that becomes plain arithmetic, so that the model does not count as quantised.
void read_byte_tables_as_floats(ir::Graph& graph);

}  // namespace knap::import
