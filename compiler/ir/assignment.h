// What the partition decides for a node. The nodes that later passes make of it inherit this.
#pragma once

#include <string>

#include "runtime/core/tensor.h"

namespace knap::ir {

enum class Device : uint8_t { kCpu, kNpu };

struct Assignment {
  Device device = Device::kCpu;
  // Whose arithmetic it has. A node that stays on the CPU only to save time keeps the NPU's, so
  // that no estimate changes a result.
  Device arithmetic = Device::kCpu;
  Type precision = Type::None;
  int lanes = 0;           // of its activations; 0 for the plain layout
  std::string cpu_reason;  // where the NPU has a layer of its kind

  // The CPU's own FP16 holds only the weights so.
  bool has_half_tensors() const { return precision == Type::F16 && arithmetic == Device::kNpu; }
};

}  // namespace knap::ir
