#pragma once

#include "targets/rockchip/chips/rk3588/sim/task.h"

namespace knap::rk3588::sim {

// Runs a task of the pooling unit and its reader.
void run_pooling(Task& task);

}  // namespace knap::rk3588::sim
