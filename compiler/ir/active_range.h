#pragma once

#include <utility>

#include "runtime/core/tensor.h"

namespace knap::ir {

// The inputs outside which a function, once rounded to `quant`, no longer changes. Holds zero.
std::pair<float, float> active_range(const fb::Function& function, fb::Quant quant);

}  // namespace knap::ir
