#pragma once

#include "compiler/ir/graph.h"

namespace knap::import {

// From ONNX's number. Refuses the types that Knapper lacks, by name.
Type element_type(int64_t onnx_type);

// Inside the graph every floating-point value is FP32.
ir::ValueId to_working_type(ir::Graph& graph, ir::ValueId value);

}  // namespace knap::import
