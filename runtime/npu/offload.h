// A program's NPU layers, loaded onto one device.
#pragma once

#include <memory>
#include <vector>

#include "runtime/npu/command_stream.h"
#include "runtime/npu/shared_arena.h"
#include "runtime/npu/weight_shelf.h"

namespace knap::npu {

// How much of a row of NPU layers runs in one go.
enum class Batch {
  kSharedJobs,
  kJobPerLayer,
  kOneLayer,  // the CPU gets the arena back after each
};

// Jobs that run at the same time.
struct Round {
  struct Jobs {
    size_t first, end;
  };
  std::vector<Jobs> cores;  // with only one, it may run on any core
};

// A row of steps that the NPU runs in one go.
struct Stretch {
  size_t first = 0, end = 0;
  std::vector<Round> rounds;
  // Of the arena, by its commands.
  std::vector<Range> read, written;

  size_t layers() const { return end - first; }
};

// The commands for the layers that an Offload had when it made them. It must not outlive that.
struct Schedule {
  CommandStream stream;
  std::unique_ptr<DeviceBuffer> commands;
  std::vector<Stretch> stretches;

  const Stretch& stretch_from(size_t step) const {
    return *std::ranges::lower_bound(stretches, step, {}, &Stretch::first);
  }
};

class Offload {
 public:
  // Takes every layer that has NPU code and that the device can run. The program must outlive it.
  Offload(const Program& program, std::unique_ptr<Device> device, WeightShelf* shelf);

  const Program& program() const { return program_; }
  const Device& device() const { return *device_; }
  std::span<std::byte> arena() const { return arena_.buffer().bytes(); }
  // Before the CPU runs a step,
  void lend_operands(size_t step);
  // reads a tensor, or writes one.
  void show(uint32_t tensor);
  void lend(uint32_t tensor);
  void clear_arena();
  bool runs(size_t step) const { return steps_[step].on_npu; }
  bool runs_any() const;
  // These three count from the next schedule() on.
  void leave_to_cpu(size_t step) { steps_[step].on_npu = false; }
  void end_stretch_after(size_t step) { steps_[step].ends_stretch = true; }
  void stop_sharing_jobs() { batch_ = Batch::kJobPerLayer; }
  // What a run should use.
  Batch batch() const { return batch_; }

  Schedule schedule(Batch batch) const;
  // Unless it is done, the arena's contents are undefined.
  [[nodiscard]] Outcome run(const Schedule& schedule, const Stretch& stretch);

 private:
  struct Step {
    bool on_npu = false, ends_stretch = false;
    size_t weights = 0, data = 0;  // offsets into the constants
  };

  size_t place_constants();
  WeightShelf::Weights load_constants(size_t bytes) const;
  void note_ranges(Stretch& stretch) const;
  size_t cores_of(size_t step) const;
  bool joins_round(size_t step) const;
  Round add_round(CommandStream& stream, size_t first, size_t end) const;
  void add_commands(CommandStream& stream, size_t step, std::optional<size_t> share) const;
  Outcome run(const CommandStream& stream, const Round& round, const Job& buffers);

  const Program& program_;
  std::unique_ptr<Device> device_;
  SharedArena arena_;
  WeightShelf::Weights constants_;
  std::vector<Step> steps_;
  Batch batch_ = Batch::kSharedJobs;
  bool uses_cores_ = false;
};

}  // namespace knap::npu
