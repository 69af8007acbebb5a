// The memory that a step's NPU tasks touch, worked out from their registers. Neither the kernel
// nor the chip checks an address, so a task that cannot be bounded is refused.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/format/model_generated.h"

namespace knap::npu {

// Bytes begin..end-1, counted from a relocation's base.
struct Reach {
  fb::NpuBase base;
  uint16_t operand;
  int64_t begin, end;
  bool written;
};

// One for each address that a task uses. Refuses malformed code.
std::vector<Reach> reach_of(const fb::NpuCodeT& code);

}  // namespace knap::npu
