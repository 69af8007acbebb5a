// Proof that a job ran to its end: a last task that copies a number which no earlier job had.
// It is a convolution, as only that is known to run after one.
#pragma once

#include <memory>

#include "runtime/npu/device.h"

namespace knap::npu {

class EndMarker {
 public:
  // Before any other buffer, so that it takes the device's address 0 out of use.
  explicit EndMarker(Device& device);

  const Task& task() const { return task_; }
  // The task reads and writes this and nothing else.
  DeviceBuffer& buffer() const { return *buffer_; }

  // For both, the buffer must be the CPU's.
  void renew();
  bool reached() const;

 private:
  std::unique_ptr<DeviceBuffer> buffer_;
  Task task_{};
  uint64_t number_ = 0;
};

}  // namespace knap::npu
