// What the runtime needs from an NPU. Both kernel drivers and the simulator implement it.
// Failures are Errors with KNAP_ERROR_DEVICE or KNAP_ERROR_MEMORY.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace knap::npu {

// Zeroed memory that the CPU and the NPU share. It must not outlive its device.
class DeviceBuffer {
 public:
  virtual ~DeviceBuffer() = default;
  virtual std::span<std::byte> bytes() const = 0;
  virtual uint32_t address() const = 0;
  // The caches are not coherent. A new buffer is the CPU's; hand it over before each job that uses
  // it, and take it back before touching its bytes.
  virtual void to_device() = 0;
  virtual void to_cpu() = 0;
};

struct Task {
  uint32_t address;  // of its command words
  uint32_t words;    // with the tail, which links it to the job's next task
  uint8_t blocks;
  bool uses_lut = false;
};

// Tasks that run in order on one core.
struct Job {
  std::span<const Task> tasks;
  // No buffer appears twice; one that is both read and written counts as written.
  std::span<DeviceBuffer* const> read;
  std::span<DeviceBuffer* const> written;

  // Fetching a task's words while the one before it runs spoils the LUT now and then.
  bool may_prefetch() const { return std::ranges::none_of(tasks, &Task::uses_lut); }
};

// Unless a job is done, what it writes to is undefined.
enum class Outcome {
  kDone,
  kTimedOut,
  kInterrupted,  // through no fault of the job's, such as a reset for another process
};

// One instance's way to the NPU, used from one thread at a time.
class Device {
 public:
  virtual ~Device() = default;
  virtual std::string name() const = 0;
  // The chip, the driver and their versions: what a check's findings hold for.
  virtual std::string identity() const { return name(); }
  virtual bool can_pool() const = 0;
  // Whether a task without a convolution may follow one with, in the same job.
  virtual bool can_mix_tasks() const = 0;
  virtual std::unique_ptr<DeviceBuffer> allocate(size_t bytes) = 0;
  // Waits for the job.
  [[nodiscard]] virtual Outcome run(const Job& job) = 0;
};

}  // namespace knap::npu
