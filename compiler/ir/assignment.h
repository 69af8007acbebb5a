// What the partition decides for a node. The nodes that later passes make of it inherit this.
#pragma once

#include <string>
#include <vector>

#include "runtime/core/tensor.h"

namespace knap::ir {

enum class Device : uint8_t { kCpu, kNpu };

// Of a result. All of them unless it says otherwise.
struct Rows {
  int64_t first = 0, end = INT64_MAX;

  Rows within(int64_t height) const { return {std::min(first, height), std::min(end, height)}; }
  int64_t count() const { return end - first; }
};

struct Assignment {
  Device device = Device::kCpu;
  // Whose arithmetic it has. A node that stays on the CPU only to save time keeps the NPU's, so
  // that no estimate changes a result.
  Device arithmetic = Device::kCpu;
  Type precision = Type::None;
  int lanes = 0;           // of its activations; 0 for the plain layout
  std::string cpu_reason;  // where the NPU has a layer of its kind

  float microseconds = 0;  // on one NPU core
  bool divides = false;    // whether any band of its rows can be computed by itself
  // For each NPU core, if several share the node. They wait for each other between rounds only.
  std::vector<Rows> shares;
  size_t round = 0;

  // The CPU's own FP16 holds only the weights so.
  bool has_half_tensors() const { return precision == Type::F16 && arithmetic == Device::kNpu; }
};

}  // namespace knap::ir
