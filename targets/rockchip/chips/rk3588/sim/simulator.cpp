// The PC block: it fetches command words, starts the other blocks and follows links.
#include "targets/rockchip/chips/rk3588/sim/simulator.h"

#include <optional>

#include "targets/rockchip/chips/rk3588/sim/dpu.h"
#include "targets/rockchip/chips/rk3588/sim/mac.h"
#include "targets/rockchip/chips/rk3588/sim/ppu.h"

namespace knap::rk3588 {

using namespace sim;

namespace {

constexpr uint8_t kConvolutionWithoutReaders = 0x0d;
constexpr uint32_t kMostTasksInChain = 4095;
constexpr uint32_t kMostWordsInTask = 2 * (pc::REGISTER_AMOUNTS::PC_DATA_AMOUNT.limit() + 1);

struct Tail {
  uint8_t blocks = 0;
  std::optional<uint32_t> next_address;
  std::optional<uint32_t> next_amount;
};

Tail apply_words(Task& task, RegisterFile& registers, const std::byte* words, int64_t count) {
  while (count > 0 && load<uint64_t>(words, count - 1) == 0) --count;
  const uint64_t last = count >= 2 ? load<uint64_t>(words, count - 1) : 0;
  Tail tail{.blocks = static_cast<uint8_t>(npu::value_of(last))};
  expect(last == npu::start_word(tail.blocks), "its words do not end in a start word");
  expect(load<uint64_t>(words, count - 2) == npu::kBeforeStartWord, "the word ",
         hex(npu::kBeforeStartWord), " must come just before the start word");

  for (int64_t i = 0; i < count - 2; ++i) {
    const auto word = load<uint64_t>(words, i);
    if (word == 0) continue;
    const uint16_t offset = npu::offset_of(word);
    const uint32_t value = npu::value_of(word);
    const int block = offset >> 12;
    if (block == 2 || block > 7 || word != npu::command_word(offset, value) ||
        offset == pc::OPERATION_ENABLE::kOffset)
      fail(KNAP_ERROR_DEVICE, "word ", i, ", ", hex(word), ", is no register write");
    if (offset == pc::BASE_ADDRESS::kOffset) {
      tail.next_address = value;
    } else if (offset == pc::REGISTER_AMOUNTS::kOffset) {
      tail.next_amount = pc::REGISTER_AMOUNTS::PC_DATA_AMOUNT.of(value);
    } else {
      registers.write(task, offset, value);
    }
  }
  return tail;
}

template <class Operand>
void compute(Task& task, const Convolution* conv, const Cbuf& cbuf, const Dpu& unit) {
  using Mac = MacArray<Operand>;
  std::optional<Mac> mac;
  if (conv != nullptr) mac.emplace(task, *conv, cbuf);
  std::vector<typename Mac::Sum> row(unit.width * unit.pitch);
  std::vector<int32_t> input_sums(row.size());
  for (int64_t y = 0; y < unit.height; ++y) {
    if (mac) {
      mac->compute_row(y, unit.pitch, row, input_sums);
    } else {
      read_row(unit, y, row);
    }
    if constexpr (Mac::kIsInteger) {
      finish_row(task, unit, y, row, input_sums);
    } else {
      finish_row(task, unit, y, row);
    }
  }
}

// Says whether the task used the LUT.
bool run_blocks(Task& task, Cbuf& cbuf, uint8_t blocks) {
  if (blocks == npu::kPoolingBlocks) {
    run_pooling(task);
    return false;
  }
  Convolution decoded{};
  const Convolution* conv = nullptr;
  if (blocks != npu::kDpuBlocks) {
    decoded = decode_convolution(task);
    conv = &decoded;
    cbuf.load(task, decoded);
  }
  const Dpu unit = decode_dpu(task, conv, blocks != kConvolutionWithoutReaders);
  (unit.precision == kInt8 ? compute<int16_t> : compute<double>)(task, conv, cbuf, unit);
  return unit.ew.looks_up;
}

}  // namespace

struct Simulator::State {
  const SimMemory& memory;
  SimOptions options;
  RegisterFile registers;
  Cbuf cbuf;
  std::vector<std::string> warnings;
  int64_t finished_tasks = 0;

  Tail run(uint32_t address, uint32_t words, Prefetch prefetch) {
    const auto name = [&] { return join_text("task ", finished_tasks); };
    Task task(registers, memory, options);
    const Tail tail = in_context(name, [&] { return execute(task, address, words, prefetch); });
    for (const std::string& doubt : task.doubts())
      warnings.push_back(join_text(name(), ": ", doubt));
    ++finished_tasks;
    return tail;
  }

  Tail execute(Task& task, uint32_t address, uint32_t words, Prefetch prefetch) {
    expect(words > 0 && words <= kMostWordsInTask, "a task has 1 to ", kMostWordsInTask,
           " words, not ", words);
    const int64_t fetched = round_up(words, 2);
    const int64_t earlier_lut_writes = registers.lut().writes;
    const Tail tail = apply_words(
        task, registers, task.read(address, fetched * sizeof(uint64_t), "the words"), fetched);
    expect(tail.blocks == npu::kConvolutionBlocks || tail.blocks == kConvolutionWithoutReaders ||
               tail.blocks == npu::kDpuBlocks || tail.blocks == npu::kPoolingBlocks,
           "the blocks ", hex(tail.blocks), " are no combination that is known to run");
    registers.start(task, tail.blocks);
    const bool used_lut = run_blocks(task, cbuf, tail.blocks);
    expect(
        prefetch == Prefetch::kOff || (!used_lut && registers.lut().writes == earlier_lut_writes),
        "erratum H15: a job that loads or uses the LUT must not prefetch its tasks");
    registers.finish(tail.blocks);
    return tail;
  }
};

Simulator::Simulator(const SimMemory& memory, SimOptions options)
    : state_(new State{memory, options}) {}

Simulator::~Simulator() = default;

void Simulator::begin_job() {
  state_ = std::make_unique<State>(State{state_->memory, state_->options});
}

uint8_t Simulator::run_task(uint32_t address, uint32_t words) {
  return state_->run(address, words, Prefetch::kOff).blocks;
}

std::vector<npu::Task> Simulator::run_chain(uint32_t address, uint32_t amount, uint32_t count,
                                            Prefetch prefetch) {
  expect(count > 0 && count <= kMostTasksInChain, "a chain has 1 to ", kMostTasksInChain,
         " tasks, not ", count);
  std::vector<npu::Task> tasks;
  while (true) {
    const uint32_t words = 2 * (pc::REGISTER_AMOUNTS::PC_DATA_AMOUNT.of(amount) + 1);
    const Tail tail = state_->run(address, words, prefetch);
    tasks.push_back({address, words, tail.blocks});
    if (tasks.size() == count) return tasks;
    expect(tail.next_address && tail.next_amount.value_or(0) != 0, "task ",
           state_->finished_tasks - 1, ": its tail has no link, but the chain has ", count,
           " tasks");
    address = *tail.next_address;
    amount = *tail.next_amount;
  }
}

const std::vector<std::string>& Simulator::warnings() const { return state_->warnings; }

}  // namespace knap::rk3588
