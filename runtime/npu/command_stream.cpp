#include "runtime/npu/command_stream.h"

#include <algorithm>

#include "runtime/core/shape.h"

namespace knap::npu {
namespace {

constexpr int64_t kTaskAlignmentWords = 8;

// `rocket` runs at a fifth of the estimates' clock, takes an interrupt for each task, and resets
// the core when a job has lasted 500 ms.
constexpr double kSlowestClockRatio = 5;
constexpr double kInterruptMicroseconds = 30;
constexpr double kMaxJobMicroseconds = 150'000;

}  // namespace

void CommandStream::add(const fb::NpuCodeT& code, BaseAddress base_address,
                        std::optional<size_t> share) {
  std::vector<uint64_t> words = code.words;
  for (const fb::Relocation& relocation : code.relocations) {
    uint64_t& word = words[relocation.word()];
    word = command_word(offset_of(word), value_of(word) + base_address(relocation));
  }
  // A job with a table does not prefetch, so it may replace that between two tasks.
  if (!code.lut.empty() && open_.lut != nullptr && *open_.lut != code.lut) open_.lut = nullptr;
  const double task_microseconds =
      kInterruptMicroseconds +
      kSlowestClockRatio * code.microseconds / static_cast<double>(code.tasks.size());
  const uint64_t* next = words.data();
  std::span<const fb::NpuTask> tasks = code.tasks;
  for (size_t earlier = 0; earlier < share.value_or(0); ++earlier) {
    for (const fb::NpuTask& task : tasks.first(code.shares[earlier].tasks())) next += task.words();
    tasks = tasks.subspan(code.shares[earlier].tasks());
  }
  for (const fb::NpuTask& task : share ? tasks.first(code.shares[*share].tasks()) : tasks) {
    const bool mixes = open_.convolved && !convolves(task.blocks());
    if ((mixes && !mixes_tasks_) || open_.tasks == chip_->max_job_tasks ||
        open_.microseconds + task_microseconds > kMaxJobMicroseconds)
      end_job();
    add_task({next, task.words()}, task.blocks(), code.lut);
    next += task.words();
    ++open_.tasks;
    open_.microseconds += task_microseconds;
  }
}

void CommandStream::add_task(std::span<const uint64_t> words, uint8_t blocks,
                             const std::vector<int16_t>& lut) {
  const size_t first = round_up(std::ssize(words_), kTaskAlignmentWords);
  words_.resize(first);
  const bool loads_lut = !lut.empty() && open_.lut == nullptr && blocks != kPoolingBlocks;
  if (loads_lut) open_.lut = &lut;
  chip_->frame_task(words, {loads_lut ? lut : std::span<const int16_t>(), open_.convolved}, words_);
  open_.convolved |= convolves(blocks);
  if (words_.size() % 2 != 0) words_.push_back(0);
  words_.insert(words_.end(),
                {0, command_word(kNextAmountRegister, 0), kBeforeStartWord, start_word(blocks)});
  tasks_.push_back({static_cast<uint32_t>(first * sizeof(uint64_t)),
                    static_cast<uint32_t>(words_.size() - first), blocks, !lut.empty()});
}

void CommandStream::end_job() {
  if (open_.tasks > 0) job_ends_.push_back(tasks_.size());
  open_ = {};
}

void CommandStream::place(std::byte* memory, uint32_t address) {
  for (size_t index = 0; index < job_count(); ++index) {
    const std::span<const Task> tasks = job(index);
    for (size_t next = 1; next < tasks.size(); ++next) {
      const Task& task = tasks[next - 1];
      uint64_t* tail = &words_[task.address / sizeof(uint64_t) + task.words - kTailWords];
      tail[0] = command_word(kNextAddressRegister, address + tasks[next].address);
      tail[1] = command_word(kNextAmountRegister, tasks[next].words / 2 - 1);
    }
  }
  for (Task& task : tasks_) task.address += address;
  std::ranges::copy(std::as_bytes(std::span(words_)), memory);
  words_ = std::vector<uint64_t>();
}

std::span<const Task> CommandStream::job(size_t index) const {
  const size_t first = index == 0 ? 0 : job_ends_[index - 1];
  return tasks().subspan(first, job_ends_[index] - first);
}

}  // namespace knap::npu
