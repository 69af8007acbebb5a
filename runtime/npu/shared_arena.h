// An arena in the NPU's memory. It tracks who has written what, so that a crossing synchronises
// only the tensors that cross, and the CPU's dirty cache lines under what the NPU is about to
// write.
#pragma once

#include <vector>

#include "runtime/npu/device.h"

namespace knap::npu {

class SharedArena {
 public:
  explicit SharedArena(std::unique_ptr<DeviceBuffer> buffer);

  DeviceBuffer& buffer() const { return *buffer_; }

  // Each comes before the access that it names.
  void cpu_reads(Range range);
  void cpu_updates(Range range);
  // What the range holds so far no longer matters.
  void cpu_overwrites(Range range);
  void npu_reads(Range range);
  void npu_writes(Range range);

 private:
  enum class Writer : uint8_t { kNobody, kCpu, kNpu };

  // The units that the range touches.
  std::span<Writer> units_of(Range range);
  void sync(Range range, Side towards);

  std::unique_ptr<DeviceBuffer> buffer_;
  size_t unit_;
  std::vector<Writer> writers_;  // of each unit, since its last sync
};

}  // namespace knap::npu
