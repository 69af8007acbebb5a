#pragma once

#include "compiler/ops/table.h"

namespace knap::ops {

// A sliding window's attributes, with defaults and auto_pad worked out.
struct Window {
  Integers kernel, strides, dilations;
  Integers pads;  // all beginnings, then all ends
  Integers output;
};

// `input` is N, C and the spatial axes.
Window read_window(const SourceNode& node, const Shape& input, const Integers& kernel);
// As they are written, and without the output's sizes.
Window read_window_attributes(const SourceNode& node, const Shape& input, const Integers& kernel);

enum class AutoPad : uint8_t { kNotSet, kSameUpper, kSameLower, kValid };
AutoPad read_auto_pad(const SourceNode& node);

// Which of `choices` a text attribute is. The first is its default.
size_t text_choice(const SourceNode& node, const std::string& name,
                   const std::vector<std::string>& choices);

// On one spatial axis of `size`, what each tap reads in each window, or -1 for padding.
std::vector<int32_t> tap_positions(ir::Graph& graph, const Window& window, size_t axis,
                                   int64_t size);

// Every window of `x`, as N, C, taps, windows. Padding reads the bytes of `fill`; without one it
// repeats the window's nearest tap.
ValueId unfold(ir::Graph& graph, ValueId x, const Window& window, std::optional<uint64_t> fill = 0);

// The I64 constant 0, 1, 2, ... in this shape.
ValueId numbered(ir::Graph& graph, const Shape& shape);

// Between one spatial axis and two, of which the first has size 1.
Window as_row(const Window& window);
ValueId as_row(ir::Graph& graph, ValueId x);
ValueId from_row(ir::Graph& graph, ValueId x);

}  // namespace knap::ops
