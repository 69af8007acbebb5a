#pragma once

#include <optional>

#include "compiler/ops/window.h"

namespace knap::ops {

// ONNX's Conv, with the node's attributes, on these values. They may be constants or not, and are
// all FP32 or all of one integer type. Padding reads zero.
ValueId convolve(const SourceNode& node, ValueId x, ValueId weights, std::optional<ValueId> bias);
ValueId convolve(ir::Graph& graph, const Window& window, int64_t groups, ValueId x, ValueId weights,
                 std::optional<ValueId> bias);

// The convolution of windows that are laid out already, as N, C, taps, positions.
ValueId convolve_columns(ir::Graph& graph, const Window& window, int64_t groups, ValueId columns,
                         ValueId weights, std::optional<ValueId> bias);

// The kernel's sizes, after checking the weights' rank and the node's kernel_shape.
Integers kernel_of(const SourceNode& node, const Shape& x, const Shape& weights);

inline std::optional<ValueId> optional_input(const SourceNode& node, size_t index) {
  return node.has_input(index) ? std::optional(node.input(index)) : std::nullopt;
}

}  // namespace knap::ops
