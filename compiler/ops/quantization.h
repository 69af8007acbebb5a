// ONNX's linear quantisation, which the QLinear operators are built from too.
#pragma once

#include "compiler/ops/table.h"

namespace knap::ops {

// A scale and an optional zero point, shaped to broadcast against the tensor.
struct Linear {
  ValueId scale;
  std::optional<ValueId> zero;
};

// One input as floats, shaped likewise.
ValueId read_parameter(const SourceNode& node, size_t index, const Shape& shape, int64_t axis);
// From the inputs `index` and `index + 1`. Lists run along `axis` of a tensor of this shape.
Linear read_linear(const SourceNode& node, size_t index, const Shape& shape, int64_t axis);

ValueId quantize(ir::Graph& graph, ValueId x, const Linear& linear, Type type);
ValueId dequantize(ir::Graph& graph, ValueId q, const Linear& linear);

}  // namespace knap::ops
