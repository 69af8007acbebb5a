// Functions of an INT8 value, as tables of 256 entries from -128 up.
#pragma once

#include <vector>

#include "compiler/ir/graph.h"

namespace knap::ir {

// What each byte stands for.
std::vector<float> real_values(fb::Quant quant);

std::vector<int8_t> quantized(const std::vector<float>& values, fb::Quant quant);

}  // namespace knap::ir
