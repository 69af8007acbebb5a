// Rough microseconds for what is no NPU layer: good only for telling cheap from dear.
#pragma once

#include "runtime/core/tensor.h"

namespace knap::partition {

struct FrameCosts {
  float cpu_macs_per_microsecond = 1;
  float cpu_bytes_per_microsecond = 1;
  float job = 0;  // its round trip through the kernel
  // For each element: what a float layer on the CPU moves, and what a change of precision does.
  int float_bytes = 0, conversion_bytes = 0;

  float on_cpu(int64_t macs, int64_t bytes_moved) const {
    return static_cast<float>(macs) / cpu_macs_per_microsecond +
           static_cast<float>(bytes_moved) / cpu_bytes_per_microsecond;
  }
  // The CPU converts, so the NPU's job ends there.
  float conversion(const TensorType& tensor) const {
    return job + on_cpu(0, conversion_bytes * tensor.shape.count());
  }
};

}  // namespace knap::partition
