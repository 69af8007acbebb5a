// Tries each feature that the compiler relies on, and reports for a board's owner to send in.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runtime/core/function_ref.h"
#include "targets/rockchip/chip.h"

namespace knap::rockchip {

// Prints each line as soon as it is known, in case the board locks up, and stops at a time-out.
// True if every feature matched the CPU.
bool selftest(const Chip& chip, const std::function<std::unique_ptr<npu::Device>()>& open,
              FunctionRef<void(const std::string&)> print);

}  // namespace knap::rockchip
