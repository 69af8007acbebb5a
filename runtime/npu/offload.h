// A program's NPU layers, loaded onto one device.
#pragma once

#include <memory>
#include <vector>

#include "runtime/npu/command_stream.h"
#include "runtime/program.h"

namespace knap::npu {

// How much of a row of NPU layers runs in one go.
enum class Batch {
  kSharedJobs,
  kJobPerLayer,
  kOneLayer,  // the CPU gets the arena back after each
};

// A stretch is a row of steps that the NPU runs while it holds the arena.
class Offload {
 public:
  // Takes every layer that has NPU code. The program must outlive it.
  Offload(const Program& program, std::unique_ptr<Device> device);

  const Device& device() const { return *device_; }
  // The CPU's, except during run().
  std::span<std::byte> arena() const { return arena_->bytes(); }
  bool runs(size_t step) const { return steps_[step].on_npu; }
  bool runs_any() const;
  // From the next plan() on.
  void leave_to_cpu(size_t step) { steps_[step].on_npu = false; }

  // If it throws, the earlier plan stays.
  void plan(Batch batch);
  // Past the last step of the stretch that starts at `first`.
  size_t stretch_end(size_t first) const { return steps_[first].stretch_end; }
  // False after a time-out, which leaves the arena's contents undefined.
  [[nodiscard]] bool run(size_t first);

 private:
  struct Step {
    bool on_npu = false;
    size_t weights = 0, data = 0;  // offsets into the constants
    // For the first of a stretch.
    size_t stretch_end = 0, first_job = 0, end_job = 0;
  };

  void load_constants();
  void add_commands(CommandStream& stream, size_t step) const;

  const Program& program_;
  std::unique_ptr<Device> device_;
  std::unique_ptr<DeviceBuffer> arena_, constants_, commands_;
  std::vector<Step> steps_;
  CommandStream stream_;
};

}  // namespace knap::npu
