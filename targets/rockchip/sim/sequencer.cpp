#include "targets/rockchip/sim/sequencer.h"

#include "runtime/core/shape.h"

namespace knap::rockchip::sim {

void Sequencer::begin_job() {
  warnings_.clear();
  finished_tasks_ = 0;
  forget();
}

void Sequencer::load_lut(std::span<const int16_t> entries) {
  Traffic traffic(memory_, options_, limits_.atom_bytes);
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i % npu::kLutHalfEntries == 0)
      write(traffic, npu::kLutAccessRegister, i == 0 ? 0x20000 : 0x30000);
    write(traffic, npu::kLutDataRegister, static_cast<uint16_t>(entries[i]));
  }
}

void Sequencer::apply_words(Traffic& traffic, Start& task, uint32_t words) {
  expect(words > 0 && words <= limits_.most_words, "a task has 1 to ", limits_.most_words,
         " words, not ", words);
  expect(task.address % 16 == 0, "the address ", hex(task.address),
         " of the words is no multiple of 16");
  int64_t count = round_up(words, limits_.words_per_amount);
  const std::byte* list =
      traffic.read(task.address, count * int64_t{sizeof(uint64_t)}, "the words");
  while (count > 0 && load<uint64_t>(list, count - 1) == 0) --count;
  const uint64_t last = count >= 2 ? load<uint64_t>(list, count - 1) : 0;
  task.blocks = static_cast<uint8_t>(npu::value_of(last));
  expect(last == npu::start_word(task.blocks), "its words do not end in a start word");
  expect(load<uint64_t>(list, count - 2) == npu::kBeforeStartWord, "the word ",
         hex(npu::kBeforeStartWord), " must come just before the start word");

  for (int64_t i = 0; i < count - 2; ++i) {
    const auto word = load<uint64_t>(list, i);
    if (word == 0) continue;
    const uint16_t offset = npu::offset_of(word);
    const uint32_t value = npu::value_of(word);
    if (offset >> 12 > 7 || word != npu::command_word(offset, value) ||
        offset == npu::kStartRegister)
      fail(KNAP_ERROR_DEVICE, "word ", i, ", ", hex(word), ", is no register write");
    if (offset == npu::kNextAddressRegister) {
      task.next_address = value;
    } else if (offset == npu::kNextAmountRegister) {
      task.next_amount = value & UINT16_MAX;
    } else {
      write(traffic, offset, value);
    }
  }
}

void Sequencer::run(Start& task, uint32_t words) {
  const auto name = [&] { return join_text("task ", finished_tasks_); };
  const std::vector<std::string> doubts = in_context(name, [&] {
    Traffic traffic(memory_, options_, limits_.atom_bytes);
    apply_words(traffic, task, words);
    return start(traffic, task);
  });
  for (const std::string& doubt : doubts) warnings_.push_back(join_text(name(), ": ", doubt));
  ++finished_tasks_;
}

uint8_t Sequencer::run_task(uint32_t address, uint32_t words) {
  Start task{.address = address, .prefetch = Prefetch::kOff};
  run(task, words);
  return task.blocks;
}

std::vector<npu::Task> Sequencer::run_chain(uint32_t address, uint32_t amount, uint32_t count,
                                            Prefetch prefetch) {
  expect(count > 0 && count <= limits_.most_tasks, "a chain has 1 to ", limits_.most_tasks,
         " tasks, not ", count);
  std::vector<npu::Task> tasks;
  while (true) {
    const uint32_t words = limits_.words_per_amount * ((amount & UINT16_MAX) + 1);
    Start task{.address = address,
               .prefetch = prefetch,
               .follows = !tasks.empty(),
               .ends_chain = tasks.size() + 1 == count};
    run(task, words);
    tasks.push_back({address, words, task.blocks});
    if (task.ends_chain) return tasks;
    if (!task.next_address || !task.next_amount || *task.next_amount == 0) {
      fail(KNAP_ERROR_DEVICE, "task ", finished_tasks_ - 1,
           ": its tail has no link, but the chain has ", count, " tasks");
    }
    address = *task.next_address;
    amount = *task.next_amount;
  }
}

}  // namespace knap::rockchip::sim
