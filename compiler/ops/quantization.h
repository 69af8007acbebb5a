// ONNX's linear quantisation, which the QLinear operators are built from too.
#pragma once

#include "compiler/ops/term.h"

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
// With the scale and the optional zero point at these inputs.
Term real_values(const SourceNode& node, ValueId q, size_t scale, size_t zero, int64_t axis);
// With a scale for each `block` positions of the axis. `zeros` is like the scales, or a scalar.
Term dequantize_blocks(Term q, Term scales, Term zeros, int axis, int64_t block);

}  // namespace knap::ops
