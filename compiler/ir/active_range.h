#pragma once

#include <utility>

#include "compiler/ir/fold.h"

namespace knap::ir {

// The inputs outside which a function, once rounded to `quant`, no longer changes. Holds zero.
std::pair<float, float> active_range(const Curve& curve, fb::Quant quant);

}  // namespace knap::ir
