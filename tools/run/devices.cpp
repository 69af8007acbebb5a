#include "tools/run/devices.h"

#include "runtime/npu/drivers/drivers.h"
#include "targets/registry.h"
#include "targets/rockchip/sim/sim_device.h"

namespace knap::tools {

std::unique_ptr<npu::Device> open_device(const std::string& name, std::string_view target) {
  const rockchip::Chip* chip = targets::find_chip(target);
  if (name == "sim")
    return rockchip::make_sim_device(chip != nullptr ? *chip : targets::default_chip());
  if (name != "auto" && name != "npu")
    fail(KNAP_ERROR_ARGUMENT, "--device ", name, " is no NPU; use npu or sim");
  return npu::open_device();
}

npu::Policy device_policy(const std::string& name, const std::string& target, bool check) {
  if (name == "cpu") return {};
  // The simulator is there to show what the commands compute, right or wrong.
  return {.open = [name, target] { return open_device(name, target); },
          .required = name != "auto",
          .check = check && name != "sim",
          .ledger = name == "sim" ? nullptr : &npu::process_ledger()};
}

}  // namespace knap::tools
