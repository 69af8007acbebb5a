// Starts the blocks that a task names. The faults' numbers are those of docs/rk3576.md.
#include "targets/rockchip/chips/rk3576/sim/simulator.h"

#include "runtime/core/shape.h"
#include "runtime/npu/chips/rk3576/registers.h"
#include "targets/rockchip/chips/rk3576/sim/convolution.h"
#include "targets/rockchip/sim/int8_pooling.h"
#include "targets/rockchip/sim/sequencer.h"

namespace knap::rk3576 {
namespace {

using namespace rockchip::sim;

void pool(const WholeTask& task, Traffic& traffic) {
  task.expect_whole({{ppu::MISC_CTRL::kOffset, 0}, {ppu_rdma::DATA_FORMAT::kOffset, 0x40}},
                    "fault A1: ");
  Int8Pooling window = decode_pooling(task, "");
  window.reciprocal = 0;
  const int64_t by_rule = 128 >> (ceil_div(window.y.kernel, window.y.stride) - 1);
  const bool is_5x5 = window.y.kernel == 5 && window.x.kernel == 5 && window.y.stride == 1;
  const int64_t widest = is_5x5 ? 14 : by_rule;
  expect(window.x.output <= widest, "fault A11: ", window.y.kernel, "x", window.x.kernel,
         " pooling goes wrong with ", window.x.output, " output columns; the limit is ", widest);
  run_pooling(task, window, traffic);
}

// The one task of the DPU alone that is known to work. It writes nothing.
void load_tables(const WholeTask& task, Traffic& traffic) {
  using namespace dpu;
  expect_modelled(task.loads_lut(), "a task of the DPU alone, unless it loads the LUT");
  task.expect_whole({{BS_OW_CFG::kOffset, 0x20000}, {dpu_rdma::BRDMA_CFG::kOffset, 0}},
                    "fault A2: ");
  task.expect_whole({{FEATURE_MODE_CFG::kOffset, 5},
                     {WDMA_SIZE_0::kOffset, 0xf0f00},
                     {WDMA_SIZE_1::kOffset, 0},
                     {DATA_CUBE_WIDTH::kOffset, 0},
                     {DATA_CUBE_HEIGHT::kOffset, 0},
                     {BS_CFG::kOffset, 0x53},
                     {LUT_CFG::kOffset, 0xff0000},
                     {dpu_rdma::ERDMA_CFG::kOffset, 1},
                     {dpu_rdma::FEATURE_MODE_CFG::kOffset, 9}});
  traffic.read(task.whole(dpu_rdma::SRC_BASE_ADDR::kOffset), 64, "the spare bytes");
}

class Simulator final : public Sequencer {
 public:
  Simulator(const rockchip::SimMemory& memory, rockchip::SimOptions options)
      : Sequencer(memory, options, {.atom_bytes = kAtomBytes, .most_tasks = 65535}) {}

 private:
  void forget() override { task_ = WholeTask(register_table()); }

  void write(Traffic& /*traffic*/, uint16_t offset, uint32_t value) override {
    expect(offset != 0x5068, "fault A13: after a write to 0x5068, later jobs write nothing");
    expect(
        offset != ppu::OPERATION_MODE_CFG::kOffset || value != 0x18,
        "fault A12: an average that leaves the padding out now and then takes the wrong divisor");
    if ((offset & 0xfff) == 4) {
      expect((value & 1) == 0, "fault A1: bit 0 of an S_POINTER is set");
      expect(value >> 28 == 0, "fault A14: the task is for core 1, which shares core 0's buffer");
    }
    // Working programs set a bit of this one that is in no field.
    task_.write(offset, value,
                "fault A1: ", offset == dpu::EW_CFG::kOffset ? nullptr : "fault A9: ");
  }

  std::vector<std::string> start(Traffic& traffic, const Start& start) override {
    expect(start.blocks == npu::kConvolutionBlocks || start.blocks == npu::kDpuBlocks ||
               start.blocks == npu::kPoolingBlocks,
           "the blocks ", hex(start.blocks), " are no combination that is known to run");
    task_.expect_written(start.blocks, {}, "fault A1: ");
    bool needs_lut = task_.loads_lut();
    if (start.blocks == npu::kPoolingBlocks) pool(task_, traffic);
    if (start.blocks == npu::kDpuBlocks) load_tables(task_, traffic);
    if (start.blocks == npu::kConvolutionBlocks) needs_lut |= run_convolution(task_, traffic);
    expect(!needs_lut || start.prefetch == rockchip::Prefetch::kOff,
           "erratum H15: a job that loads or uses the LUT must not prefetch its tasks");
    task_.next_task();
    return traffic.doubts();
  }

  WholeTask task_{register_table()};
};

}  // namespace

const rockchip::RegisterTable& register_table() {
  // NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define KNAP_FIELD(name, low, width) {0, low, width, #name},
#define KNAP_REGISTER(block, name, offset, ...) {#block, #name, offset, {__VA_ARGS__}},
  // NOLINTEND(bugprone-macro-parentheses)
  static const rockchip::RegisterTable table({
#include "runtime/npu/chips/rk3576/registers.def"
  });
#undef KNAP_REGISTER
#undef KNAP_FIELD
  return table;
}

std::unique_ptr<rockchip::SimCore> simulate(const rockchip::SimMemory& memory,
                                            rockchip::SimOptions options) {
  return std::make_unique<Simulator>(memory, options);
}

}  // namespace knap::rk3576
