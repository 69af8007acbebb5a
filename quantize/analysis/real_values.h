// A tensor of any layout and precision as plain floats, and back.
#pragma once

#include <span>
#include <vector>

#include "compiler/ir/graph.h"

namespace knap::quantize {

// FP32, FP16, or INT8 with a known scale.
bool holds_reals(const ir::Value& value);

// The view is dense. `quant` is that of INT8, or the scales of a rescaled FP16 tensor.
std::vector<float> read_reals(const View& view, const ir::Quant& quant);
// Rounds to the view's type, and leaves the unused lanes of a block alone.
void write_reals(std::span<const float> reals, const View& view, const ir::Quant& quant);

}  // namespace knap::quantize
