#pragma once

#include "targets/rk3588/simulator/task.h"

namespace knap::rk3588::sim {

// Runs a task of the pooling unit and its reader.
void run_pooling(Task& task);

}  // namespace knap::rk3588::sim
