// A task's register values as command words, in an order that is known to run.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/npu/chips/rk3588/registers.h"
#include "runtime/npu/register_values.h"

namespace knap::rk3588 {

// Writes every register of the blocks. No tail.
std::vector<uint64_t> task_words(npu::Blocks blocks, const npu::RegisterValues& values);

}  // namespace knap::rk3588
