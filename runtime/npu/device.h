// What the runtime needs from an NPU. Both kernel drivers and the simulator implement it.
// Failures are Errors with KNAP_ERROR_DEVICE or KNAP_ERROR_MEMORY.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "runtime/core/error.h"
#include "runtime/npu/chip.h"

namespace knap::npu {

// Bytes begin..end-1.
struct Range {
  size_t begin = 0, end = 0;
};

enum class Side { kCpu, kDevice };

// Zeroed memory that the CPU and the NPU share. Their caches are not coherent: what one side has
// written, the other sees only after a sync towards it. A sync towards the CPU loses what the CPU
// has written there since the last one towards the device. A new buffer counts as written by the
// CPU.
class DeviceBuffer {
 public:
  virtual ~DeviceBuffer() = default;
  virtual std::span<std::byte> bytes() const = 0;
  virtual uint32_t address() const = 0;
  // A range starts on a multiple of this, and ends on one or at the buffer's end.
  virtual size_t sync_unit() const = 0;
  virtual void sync(Side towards, Range range) = 0;

  void to_device() { sync(Side::kDevice, {0, bytes().size()}); }
  void to_cpu() { sync(Side::kCpu, {0, bytes().size()}); }
};

// How a buffer will be synchronised.
enum class Syncs { kWhole, kInParts };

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
  std::span<const int16_t> lut;  // for a kernel that loads it

  // Fetching a task's words while the one before it runs spoils the LUT now and then.
  bool may_prefetch() const { return std::ranges::none_of(tasks, &Task::uses_lut); }
};

// What a kernel lets one job hold.
struct JobRules {
  bool mixes_tasks = true;       // a task without a convolution may follow one with
  bool pools_beside_lut = true;  // pools, and tasks that use the LUT
  bool takes_lut = false;        // it loads the job's one table itself
  double time_out_microseconds = 500'000;
  std::optional<Task> trailer;  // of the device's own, which each job's last task has to link to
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
  virtual const Chip& chip() const = 0;
  virtual std::string name() const = 0;
  // The chip, the driver and their versions: what a check's findings hold for.
  virtual std::string identity() const { return name(); }
  virtual bool can_pool() const = 0;
  virtual JobRules job_rules() const { return {}; }
  // Whether its buffers serve the jobs of every device like it, and may outlive it.
  virtual bool shares_buffers() const { return false; }
  virtual std::unique_ptr<DeviceBuffer> allocate(size_t bytes, Syncs syncs) = 0;
  // Waits for the job.
  [[nodiscard]] virtual Outcome run(const Job& job) = 0;
  // Whether it can leave alone the cores that the mask lacks, which it then does.
  virtual bool keep_to_cores(uint32_t /*mask*/) { return false; }
  // Whether it can run a job on each of this many cores at once, for which it then gets ready.
  virtual bool use_cores(int /*cores*/) { return false; }
  // The first job on core 0, and so on. Some may have no task. Waits for all.
  [[nodiscard]] virtual Outcome run_together(std::span<const Job> /*jobs*/) {
    fail(KNAP_ERROR_INTERNAL, "this NPU driver runs one job at a time");
  }
};

}  // namespace knap::npu
