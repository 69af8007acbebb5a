// INT8 forms of operators that the runtime has no single kernel for.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::quantize {

ir::ValueId int8_binary(ir::Graph& graph, fb::BinaryKind kind, ir::ValueId a, ir::ValueId b,
                        fb::Quant to);
ir::ValueId int8_prelu(ir::Graph& graph, ir::ValueId x, std::vector<float> slopes, fb::Quant to);
// Of two taps. The result keeps its input's scale.
ir::ValueId int8_interpolation(ir::Graph& graph, ir::ValueId x, fb::InterpolateT op);

}  // namespace knap::quantize
