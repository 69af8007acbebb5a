#include "runtime/npu/drivers/board.h"

#include "runtime/core/error.h"

namespace knap::npu {
namespace {

std::string chip_in_uevent(System& system, const std::string& device) {
  constexpr std::string_view kKey = "OF_COMPATIBLE_0=";
  const std::string text = system.read_text(device + "/uevent");
  const size_t key = text.find(kKey);
  if (key == std::string::npos) return {};
  const size_t name = key + kKey.size();
  return text.substr(name, text.find('\n', name) - name);
}

std::string chip_in_sysfs(System& system, const std::string& node, const std::string& driver) {
  std::string chip = chip_in_uevent(system, node + "/device");
  // The node of `rocket` hangs on a stand-in for its cores, and /dev/rknpu on no device at all.
  const std::string bound = "/sys/bus/platform/drivers/" + driver;
  for (const std::string& device : system.names_in(bound)) {
    if (chip.empty()) chip = chip_in_uevent(system, join_text(bound, "/", device));
  }
  return chip;
}

const Chip& chip_called(const std::string& name) {
  for (const Chip* chip : chips()) {
    for (const std::string_view start : chip->compatibles) {
      if (!start.empty() && name.starts_with(start)) return *chip;
    }
  }
  fail(KNAP_ERROR_DEVICE, "this chip is '", name, "', not an ", list_of_chips(&Chip::title));
}

}  // namespace

// The list starts with the board and ends with the chip.
std::string chip_in_device_tree(System& system) {
  std::string names = system.read_text("/proc/device-tree/compatible");
  for (const Chip* chip : chips()) {
    for (const std::string_view name : chip->compatibles) {
      if (!name.empty() && names.find(name) != std::string::npos) return std::string(name);
    }
  }
  if (names.ends_with('\0')) names.pop_back();
  return names.substr(names.rfind('\0') + 1);
}

void refuse_other_chip(System& system) {
  if (const std::string name = chip_in_device_tree(system); !name.empty()) chip_called(name);
}

const Chip& confirmed_chip(System& system, const std::string& node, const std::string& driver) {
  std::string name = chip_in_device_tree(system);
  if (name.empty()) name = chip_in_sysfs(system, node, driver);
  if (name.empty()) {
    fail(KNAP_ERROR_DEVICE, "cannot tell whether this chip is an ", list_of_chips(&Chip::title),
         ", as the device tree and sysfs are both hidden (mount /sys, read-only, to use the NPU)");
  }
  return chip_called(name);
}

}  // namespace knap::npu
