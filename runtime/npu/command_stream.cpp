#include "runtime/npu/command_stream.h"

#include <algorithm>

#include "runtime/core/shape.h"
#include "runtime/npu/task_registers.h"

namespace knap::npu {
namespace {

constexpr int64_t kTaskAlignmentWords = 8;

// `rocket` runs at a fifth of the estimates' clock, takes an interrupt for each task, and resets
// the core when a job has lasted 500 ms.
constexpr double kSlowestClockRatio = 5;
constexpr double kInterruptMicroseconds = 30;
constexpr double kMaxJobMicroseconds = 150'000;

constexpr uint32_t bit_of(const Field& field) { return 1U << field.low; }

constexpr uint32_t kReuseBits =
    bit_of(cna::CBUF_CON0::DATA_REUSE) | bit_of(cna::CBUF_CON0::WEIGHT_REUSE);

}  // namespace

void CommandStream::add(const fb::NpuCodeT& code, BaseAddress base_address) {
  std::vector<uint64_t> words = code.words;
  for (const fb::Relocation& relocation : code.relocations) {
    uint64_t& word = words[relocation.word()];
    word = command_word(offset_of(word), value_of(word) + base_address(relocation));
  }
  // A job loads one table, so none is ever replaced under a task that uses it.
  if (!code.lut.empty() && open_.lut != nullptr && *open_.lut != code.lut) end_job();
  const double task_microseconds =
      kInterruptMicroseconds +
      kSlowestClockRatio * code.microseconds / static_cast<double>(code.tasks.size());
  const uint64_t* next = words.data();
  for (const fb::NpuTask& task : code.tasks) {
    const bool mixes = open_.convolved && !starts_block_of(task.blocks(), cna::S_POINTER::kOffset);
    if ((mixes && !mixes_tasks_) || open_.tasks == kMaxJobTasks ||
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
  bool convolves = false;
  for (uint64_t word : words) {
    const uint16_t offset = offset_of(word);
    if (offset == cna::CBUF_CON0::kOffset) {
      convolves = true;
      // A job finds nothing of its own in the on-chip buffer, even in the middle of a layer.
      if (!open_.convolved) word = command_word(offset, value_of(word) & ~kReuseBits);
    }
    words_.push_back(word);
    if (offset == dpu::S_POINTER::kOffset && !lut.empty() && open_.lut == nullptr) load_lut(lut);
  }
  open_.convolved |= convolves;
  if (words_.size() % 2 != 0) words_.push_back(0);
  words_.insert(words_.end(), {0, command_word(pc::REGISTER_AMOUNTS::kOffset, 0), kBeforeStartWord,
                               start_word(blocks)});
  tasks_.push_back({static_cast<uint32_t>(first * sizeof(uint64_t)),
                    static_cast<uint32_t>(words_.size() - first), blocks, !lut.empty()});
}

void CommandStream::load_lut(const std::vector<int16_t>& lut) {
  for (uint32_t half = 0; half < 2; ++half) {
    words_.push_back(command_word(dpu::LUT_ACCESS_CFG::kOffset,
                                  bit_of(dpu::LUT_ACCESS_CFG::LUT_ACCESS_TYPE) |
                                      half * bit_of(dpu::LUT_ACCESS_CFG::LUT_TABLE_ID)));
    for (const int32_t entry : std::span(lut).subspan(half * kLutHalfEntries, kLutHalfEntries))
      words_.push_back(command_word(dpu::LUT_ACCESS_DATA::kOffset, entry));
  }
  open_.lut = &lut;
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
      tail[0] = command_word(pc::BASE_ADDRESS::kOffset, address + tasks[next].address);
      tail[1] = command_word(pc::REGISTER_AMOUNTS::kOffset, tasks[next].words / 2 - 1);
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
