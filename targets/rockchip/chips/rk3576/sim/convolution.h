#pragma once

#include "targets/rockchip/sim/whole_tasks.h"

namespace knap::rk3576 {

// Says whether it used the LUT.
bool run_convolution(const rockchip::sim::WholeTask& task, rockchip::sim::Traffic& traffic);

}  // namespace knap::rk3576
