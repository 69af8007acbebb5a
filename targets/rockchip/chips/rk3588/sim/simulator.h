#pragma once

#include <memory>

#include "targets/rockchip/sim/core.h"
#include "targets/rockchip/sim/register_table.h"

namespace knap::rk3588 {

const rockchip::RegisterTable& register_table();
std::unique_ptr<rockchip::SimCore> simulate(const rockchip::SimMemory& memory,
                                            rockchip::SimOptions options = {});

}  // namespace knap::rk3588
