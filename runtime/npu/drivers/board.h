// Which chip this is. Others have the same drivers and other registers, which our words may hang.
#pragma once

#include <string>

#include "runtime/npu/chip.h"
#include "runtime/npu/drivers/system.h"

namespace knap::npu {

// Its compatible string, known to us or not. Empty without a tree.
std::string chip_in_device_tree(System& system);

// Throws if the device tree names a chip that we do not know. A container hides the tree.
void refuse_other_chip(System& system);

// As the device tree or sysfs gives it. Throws for an unknown chip, and for one that nothing
// names. `node` is the device file's folder in sysfs, `driver` the platform driver.
const Chip& confirmed_chip(System& system, const std::string& node, const std::string& driver);

}  // namespace knap::npu
