// Starts the blocks that a task names.
#include "targets/rockchip/chips/rk3588/sim/simulator.h"

#include <optional>
#include <utility>

#include "targets/rockchip/chips/rk3588/sim/dpu.h"
#include "targets/rockchip/chips/rk3588/sim/mac.h"
#include "targets/rockchip/chips/rk3588/sim/ppu.h"
#include "targets/rockchip/sim/sequencer.h"

namespace knap::rk3588 {

using namespace sim;

namespace {

constexpr uint8_t kConvolutionWithoutReaders = 0x0d;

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

class Simulator final : public Sequencer {
 public:
  Simulator(const rockchip::SimMemory& memory, rockchip::SimOptions options)
      : Sequencer(memory, options, {.atom_bytes = kAtomBytes, .most_tasks = 4095}) {}

 private:
  void forget() override {
    registers_ = {};
    cbuf_ = {};
    lut_writes_ = 0;
  }

  void write(Traffic& traffic, uint16_t offset, uint32_t value) override {
    registers_.write(traffic, offset, value);
  }

  std::vector<std::string> start(Traffic& traffic, const Start& start) override {
    const uint8_t blocks = start.blocks;
    expect(blocks == npu::kConvolutionBlocks || blocks == kConvolutionWithoutReaders ||
               blocks == npu::kDpuBlocks || blocks == npu::kPoolingBlocks,
           "the blocks ", hex(blocks), " are no combination that is known to run");
    registers_.start(traffic, blocks);
    Task task(registers_, traffic);
    const bool used_lut = run_blocks(task, cbuf_, blocks);
    const bool loaded_lut =
        std::exchange(lut_writes_, registers_.lut().writes) != registers_.lut().writes;
    expect(start.prefetch == rockchip::Prefetch::kOff || (!used_lut && !loaded_lut),
           "erratum H15: a job that loads or uses the LUT must not prefetch its tasks");
    registers_.finish(blocks);
    return task.doubts();
  }

  RegisterFile registers_;
  Cbuf cbuf_;
  int64_t lut_writes_ = 0;
};

}  // namespace

const rockchip::RegisterTable& register_table() {
  // NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define KNAP_FIELD(name, low, width) {0, low, width, #name},
#define KNAP_REGISTER(block, name, offset, ...) {#block, #name, offset, {__VA_ARGS__}},
  // NOLINTEND(bugprone-macro-parentheses)
  static const rockchip::RegisterTable table({
#include "runtime/npu/chips/rk3588/registers.def"
  });
#undef KNAP_REGISTER
#undef KNAP_FIELD
  return table;
}

std::unique_ptr<rockchip::SimCore> simulate(const rockchip::SimMemory& memory,
                                            rockchip::SimOptions options) {
  return std::make_unique<Simulator>(memory, options);
}

}  // namespace knap::rk3588
