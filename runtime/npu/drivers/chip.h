// Which chip this is. Others have the same drivers and other registers, which our words may hang.
#pragma once

#include <string>

#include "runtime/npu/drivers/system.h"

namespace knap::npu {

// Throws if the device tree names another chip. A container hides the tree.
void refuse_other_chip(System& system);

// The RK3588's name, as the device tree or sysfs gives it. Throws for another chip, and for one
// that nothing names. `node` is the device file's folder in sysfs, `driver` the platform driver.
std::string confirmed_chip(System& system, const std::string& node, const std::string& driver);

}  // namespace knap::npu
