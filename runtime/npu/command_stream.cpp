#include "runtime/npu/command_stream.h"

#include <algorithm>
#include <utility>

#include "runtime/core/shape.h"

namespace knap::npu {
namespace {

// `rocket` can run at a fifth of the estimates' clock, takes an interrupt for each task, and resets
// the core when a job has lasted too long.
constexpr double kSlowestClockRatio = 5;
constexpr double kInterruptMicroseconds = 30;
constexpr double kShareOfTimeOut = 0.3;

}  // namespace

void CommandStream::add(const fb::NpuCodeT& code, BaseAddress base_address,
                        std::optional<size_t> share) {
  std::vector<uint64_t> words = code.words;
  for (const fb::Relocation& relocation : code.relocations) {
    uint64_t& word = words[relocation.word()];
    word = command_word(offset_of(word), value_of(word) + base_address(relocation));
  }
  // A job with a table does not prefetch, so it may replace that between two tasks.
  if (!code.lut.empty() && open_.lut != nullptr && *open_.lut != code.lut) {
    if (rules_.takes_lut) end_job();
    open_.lut = nullptr;
  }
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
    if (!has_room(task.blocks(), code.lut, task_microseconds)) end_job();
    add_task({next, task.words()}, task.blocks(), code.lut);
    next += task.words();
    open_.microseconds += task_microseconds;
  }
  if (chip_->ends_job != nullptr && chip_->ends_job(code)) end_job();
}

bool CommandStream::has_room(uint8_t blocks, const std::vector<int16_t>& lut,
                             double microseconds) const {
  constexpr size_t kMostOwnTasks = 4;  // that load the LUT, close the job and trail it
  const bool has_own_tasks = chip_->lut_tasks != nullptr;
  const bool loads_by_task =
      has_own_tasks && !rules_.takes_lut && !lut.empty() && open_.lut == nullptr;
  const bool mixes = open_.convolved && (!convolves(blocks) || loads_by_task);
  const bool pools_beside_lut =
      (open_.pooled && !lut.empty()) || (open_.used_lut && blocks == kPoolingBlocks);
  return (rules_.mixes_tasks || !mixes) && (rules_.pools_beside_lut || !pools_beside_lut) &&
         open_.tasks + (has_own_tasks ? kMostOwnTasks : 0) < chip_->max_job_tasks &&
         open_.microseconds + microseconds <= kShareOfTimeOut * rules_.time_out_microseconds;
}

void CommandStream::add_task(std::span<const uint64_t> words, uint8_t blocks,
                             const std::vector<int16_t>& lut) {
  std::span<const int16_t> to_load;
  if (!lut.empty() && open_.lut == nullptr && blocks != kPoolingBlocks) {
    open_.lut = &lut;
    if (!rules_.takes_lut) to_load = lut;
  }
  if (!to_load.empty() && chip_->lut_tasks != nullptr) {
    for (const OwnTask& task : chip_->lut_tasks(std::exchange(to_load, {}), spare_))
      append(task.words, task.blocks, true);
  }
  append(words, blocks, !lut.empty(), to_load);
}

void CommandStream::append(std::span<const uint64_t> words, uint8_t blocks, bool uses_lut,
                           std::span<const int16_t> lut_to_load) {
  const size_t first = round_up(std::ssize(words_), chip_->framing.alignment_words);
  words_.resize(first);
  if (chip_->frame_task != nullptr) {
    chip_->frame_task(words, {lut_to_load, open_.convolved}, words_);
  } else {
    words_.insert(words_.end(), words.begin(), words.end());
  }
  if (chip_->framing.pads_before_tail && words_.size() % 2 != 0) words_.push_back(0);
  words_.insert(words_.end(),
                {0, command_word(kNextAmountRegister, 0), kBeforeStartWord, start_word(blocks)});
  tasks_.push_back({static_cast<uint32_t>(first * sizeof(uint64_t)),
                    static_cast<uint32_t>(words_.size() - first), blocks, uses_lut});
  // The chip may fetch words in pairs.
  if (words_.size() % 2 != 0) words_.push_back(0);
  ++open_.tasks;
  open_.convolved |= convolves(blocks);
  open_.pooled |= blocks == kPoolingBlocks;
  open_.used_lut |= uses_lut;
}

void CommandStream::end_job() {
  if (open_.tasks == 0) return;
  if (tasks_.back().blocks == kPoolingBlocks && chip_->closing_task != nullptr && !rules_.trailer) {
    const OwnTask closing = chip_->closing_task(spare_);
    append(closing.words, closing.blocks, false);
  }
  jobs_.push_back({tasks_.size()});
  if (rules_.takes_lut && open_.lut != nullptr) jobs_.back().lut = *open_.lut;
  open_ = {};
}

void CommandStream::place(std::byte* memory, uint32_t address) {
  const auto link = [&](const Task& task, uint32_t next_address, uint32_t next_words) {
    uint64_t* tail = &words_[task.address / sizeof(uint64_t) + task.words - kTailWords];
    tail[0] = command_word(kNextAddressRegister, next_address);
    tail[1] = command_word(kNextAmountRegister, chip_->framing.amount_for(next_words));
  };
  for (size_t index = 0; index < job_count(); ++index) {
    const std::span<const Task> tasks = job(index);
    for (size_t next = 1; next < tasks.size(); ++next)
      link(tasks[next - 1], address + tasks[next].address, tasks[next].words);
    if (rules_.trailer) link(tasks.back(), rules_.trailer->address, rules_.trailer->words);
  }
  for (Task& task : tasks_) task.address += address;
  std::ranges::copy(std::as_bytes(std::span(words_)), memory);
  words_ = std::vector<uint64_t>();
}

std::span<const Task> CommandStream::job(size_t index) const {
  const size_t first = index == 0 ? 0 : jobs_[index - 1].end;
  return tasks().subspan(first, jobs_[index].end - first);
}

}  // namespace knap::npu
