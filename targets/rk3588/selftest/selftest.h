// Tries each feature that the compiler relies on, and reports for a board's owner to send in.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runtime/core/function_ref.h"
#include "runtime/npu/device.h"

namespace knap::rk3588 {

// Prints each line as soon as it is known, in case the board locks up, and stops at a time-out.
// True if every feature matched the CPU.
bool selftest(const std::function<std::unique_ptr<npu::Device>()>& open,
              FunctionRef<void(const std::string&)> print);

}  // namespace knap::rk3588
