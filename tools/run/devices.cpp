#include "tools/run/devices.h"

#include "runtime/npu/drivers/drivers.h"
#include "targets/rk3588/simulator/sim_device.h"

namespace knap::tools {

std::unique_ptr<npu::Device> open_device(const std::string& name) {
  if (name == "sim") return rk3588::make_sim_device();
  if (name != "auto" && name != "npu")
    fail(KNAP_ERROR_ARGUMENT, "--device ", name, " is no NPU; use npu or sim");
  return npu::open_device();
}

npu::Policy device_policy(const std::string& name, bool check) {
  if (name == "cpu") return {};
  // The simulator is there to show what the commands compute, right or wrong.
  return {.open = [name] { return open_device(name); },
          .required = name != "auto",
          .check = check && name != "sim",
          .ledger = name == "sim" ? nullptr : &npu::process_ledger()};
}

}  // namespace knap::tools
