// Turns layers' register writes into what the chip reads: aligned tasks with their addresses, LUT
// loads and tails, grouped into jobs.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "runtime/core/function_ref.h"
#include "runtime/format/model_generated.h"
#include "runtime/npu/device.h"
#include "runtime/npu/words.h"

namespace knap::npu {

class CommandStream {
 public:
  using BaseAddress = FunctionRef<uint32_t(const fb::Relocation&)>;

  // The chip's own tasks may use the kSpareBytes at `spare`.
  explicit CommandStream(const Chip& chip, const JobRules& rules = {}, uint32_t spare = 0)
      : chip_(&chip), rules_(rules), spare_(spare) {}

  // Continues the open job as far as it may. `code` is checked, and outlives that job.
  // With `share`, it takes only that core's tasks.
  void add(const fb::NpuCodeT& code, BaseAddress base_address,
           std::optional<size_t> share = std::nullopt);
  void end_job();

  size_t bytes() const { return words_.size() * sizeof(uint64_t); }
  // Copies the words to `memory`, which the NPU sees at `address`. Once, after the last end_job().
  void place(std::byte* memory, uint32_t address);

  size_t job_count() const { return jobs_.size(); }
  // Empty unless the kernel loads it.
  std::span<const int16_t> lut_of(size_t job) const { return jobs_[job].lut; }
  std::span<const Task> job(size_t index) const;
  std::span<const Task> tasks() const { return tasks_; }

 private:
  // What the open job has so far.
  struct OpenJob {
    size_t tasks = 0;
    double microseconds = 0;
    const std::vector<int16_t>* lut = nullptr;
    bool convolved = false, pooled = false, used_lut = false;
  };
  struct EndedJob {
    size_t end;
    std::span<const int16_t> lut;
  };

  bool has_room(uint8_t blocks, const std::vector<int16_t>& lut, double microseconds) const;
  void add_task(std::span<const uint64_t> words, uint8_t blocks, const std::vector<int16_t>& lut);
  void append(std::span<const uint64_t> words, uint8_t blocks, bool uses_lut,
              std::span<const int16_t> lut_to_load = {});

  const Chip* chip_;
  JobRules rules_;
  uint32_t spare_;
  std::vector<uint64_t> words_;
  std::vector<Task> tasks_;
  std::vector<EndedJob> jobs_;
  OpenJob open_;
};

}  // namespace knap::npu
