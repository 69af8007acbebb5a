// The RK3576's description. targets/rockchip/chip.h says what each part does.
#pragma once

#include "targets/rockchip/chip.h"

namespace knap::rk3576 {

const rockchip::Chip& chip();

std::span<const rockchip::Trial> features();
std::span<const rockchip::Trial> rounding_questions();

}  // namespace knap::rk3576
