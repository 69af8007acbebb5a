// The simulator behind the runtime's device interface.
#pragma once

#include <memory>

#include "runtime/npu/device.h"
#include "targets/rk3588/simulator/simulator.h"

namespace knap::rk3588 {

// Runs a job as the vendor's driver would, by following the tasks' links, which must agree with
// Job::tasks. A job reads only buffers that were handed over, and writes only those it lists.
std::unique_ptr<npu::Device> make_sim_device(SimOptions options = {});

}  // namespace knap::rk3588
