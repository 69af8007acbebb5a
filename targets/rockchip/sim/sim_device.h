// The simulator behind the runtime's device interface.
#pragma once

#include <memory>

#include "runtime/npu/device.h"
#include "targets/rockchip/chip.h"

namespace knap::rockchip {

// Runs a job as the vendor's driver would, by following the tasks' links, which must agree with
// Job::tasks. A job sees only what was synchronised, and writes only the buffers it lists.
std::unique_ptr<npu::Device> make_sim_device(const Chip& chip, SimOptions options = {});

}  // namespace knap::rockchip
