// A task's register values as command words, in an order that is known to run.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "runtime/npu/chips/rk3588/registers.h"

namespace knap::rk3588 {

// Writes every register of the blocks, with 0 where `values` has nothing at its offset. No tail.
std::vector<uint64_t> task_words(npu::Blocks blocks, const std::map<uint16_t, uint32_t>& values);

}  // namespace knap::rk3588
