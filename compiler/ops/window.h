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

}  // namespace knap::ops
