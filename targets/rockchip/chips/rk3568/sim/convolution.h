#pragma once

#include "targets/rockchip/sim/whole_tasks.h"

namespace knap::rk3568 {

void run_convolution(const rockchip::sim::WholeTask& task, rockchip::sim::Traffic& traffic);

}  // namespace knap::rk3568
