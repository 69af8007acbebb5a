// Starts the blocks that a task names. The faults' numbers are those of docs/rk3568.md.
#include "targets/rockchip/chips/rk3568/sim/simulator.h"

#include "runtime/core/shape.h"
#include "runtime/npu/chips/rk3568/registers.h"
#include "targets/rockchip/chips/rk3568/sim/convolution.h"
#include "targets/rockchip/sim/int8_pooling.h"
#include "targets/rockchip/sim/sequencer.h"

namespace knap::rk3568 {
namespace {

using namespace rockchip::sim;

constexpr uint8_t kWithCmac = 0x1f;

void pool(const WholeTask& task, Traffic& traffic) {
  task.expect_whole({{ppu::MISC_CTRL::kOffset, 3},
                     {ppu_rdma::UNNAMED_7018::kOffset, 1},
                     {ppu_rdma::DATA_FORMAT::kOffset, 0}});
  const Int8Pooling window = decode_pooling(task, "fault B8: ");
  const auto is_padded = [&](uint16_t pitch, int64_t pixels) {
    return task.whole(pitch) % (pixels == 1 ? 8 : 32) == 0;
  };
  expect(is_padded(ppu_rdma::SRC_SURF_STRIDE::kOffset, window.x.input * window.y.input) &&
             is_padded(ppu::DST_SURF_STRIDE::kOffset, window.x.output * window.y.output),
         "fault B7: its surfaces are not padded to four pixels");
  const int64_t open_rows = ceil_div(window.y.kernel, window.y.stride);
  if (window.x.output > (open_rows <= 2 ? 64 : open_rows <= 4 ? 32 : 16))
    traffic.doubt("so wide a pool goes wrong on the other chips, and was not tried on this one");
  if (window.method == Int8Pooling::kAverage)
    traffic.doubt("an average rounds, by an unknown rule");
  run_pooling(task, window, traffic);
}

// The one task of the DPU alone that is known to work.
void upsample(const WholeTask& task, Traffic& traffic) {
  using namespace dpu;
  expect(task[dpu_rdma::FEATURE_MODE_CFG::MRDMA_DISABLE] == 0 &&
             task[dpu_rdma::FEATURE_MODE_CFG::FLYING_MODE] == 1,
         "fault B9: a task of the DPU alone that reads nothing takes the next one's first pixels");
  task.expect_whole({{FEATURE_MODE_CFG::kOffset, 0x109},
                     {DATA_FORMAT::kOffset, 0x04000000},
                     {DATA_CUBE_CHANNEL::kOffset, 0x70007},
                     {BS_CFG::kOffset, 0x53},
                     {BS_OW_CFG::kOffset, 0x126},
                     {BN_CFG::kOffset, 0x53},
                     {EW_CFG::kOffset, 0x383},
                     {OUT_CVT_OFFSET::kOffset, 0},
                     {OUT_CVT_SCALE::kOffset, 1},
                     {OUT_CVT_SHIFT::kOffset, 0},
                     {dpu_rdma::DATA_CUBE_CHANNEL::kOffset, 3},
                     {dpu_rdma::BRDMA_CFG::kOffset, 1},
                     {dpu_rdma::NRDMA_CFG::kOffset, 1},
                     {dpu_rdma::ERDMA_CFG::kOffset, 1},
                     {dpu_rdma::FEATURE_MODE_CFG::kOffset, 0xc001},
                     {dpu_rdma::SRC_DMA_CFG::kOffset, 0x1249}});
  const int64_t width = task[dpu_rdma::DATA_CUBE_WIDTH::WIDTH] + 1,
                height = task[dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT] + 1;
  const int64_t notch = task[DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_0];
  task.expect_value({DATA_CUBE_HEIGHT::HEIGHT}, height - 1, "fault B8: ");
  task.expect_value({DATA_CUBE_WIDTH::WIDTH}, 2 * width - 1);
  task.expect_value({DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_1}, notch);
  const auto input = traffic.read({{task[dpu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR]},
                                   height,
                                   width * kAtomBytes,
                                   width * kAtomBytes},
                                  "the input");
  const auto output = traffic.write(
      {evenly_spaced(task[DST_BASE_ADDR::DST_BASE_ADDR], task[DST_SURF_STRIDE::DST_SURF_STRIDE], 2),
       height, 2 * width * kAtomBytes, (2 * width + notch) * kAtomBytes});
  for (int64_t y = 0; y < height; ++y) {
    for (int64_t copy = 0; copy < 4 * width; ++copy)
      std::copy_n(input.atom(0, y, copy / 4), kAtomBytes, output.atom(copy % 2, y, copy / 2));
  }
}

class Simulator final : public Sequencer {
 public:
  Simulator(const rockchip::SimMemory& memory, rockchip::SimOptions options)
      : Sequencer(memory, options,
                  {.atom_bytes = kAtomBytes,
                   .most_tasks = 4095,
                   .words_per_amount = 1,
                   .most_words = 1024}) {}

  void load_lut(std::span<const int16_t> entries) override {
    Sequencer::load_lut(entries);
    task_.next_task();
  }

 private:
  void forget() override {
    task_ = WholeTask(register_table());
    last_ = {};
  }

  void write(Traffic& /*traffic*/, uint16_t offset, uint32_t value) override {
    if (offset >= 0x1210 && offset <= 0x1230 && value == 0) return;  // as the vendor does
    expect((offset & 0xfff) != 4 || value == 0xe, "only an S_POINTER of 0xe is known to work");
    const bool is_size = offset == cna::DATA_SIZE0::kOffset || offset == cna::DATA_SIZE2::kOffset ||
                         offset == cna::FC_DATA_SIZE0::kOffset;
    // Other projects sign-extend this one.
    task_.write(offset, offset == dpu::BS_OW_OP::kOffset ? value & UINT16_MAX : value,
                "fault B1: ", is_size ? "fault B6: " : "");
  }

  std::vector<std::string> start(Traffic& traffic, const Start& start) override {
    // The vendor leaves out some of these, and IAV the others.
    constexpr std::array kOptional{cna::CVT_CON5::kOffset, dpu::WDMA_SIZE_0::kOffset,
                                   dpu::WDMA_SIZE_1::kOffset, dpu_rdma::UNNAMED_5030::kOffset,
                                   dpu_rdma::EW_SURF_NOTCH::kOffset};
    const bool pools = start.blocks == npu::kPoolingBlocks;
    expect(start.blocks == kWithCmac || start.blocks == npu::kDpuBlocks || pools, "the blocks ",
           hex(start.blocks), " are no combination that is known to run");
    task_.expect_written(start.blocks, kOptional, "");
    expect(!pools || last_.next_address != start.address ||
               traffic.memory().in_one_region(last_.address, start.address),
           "fault B8: a pool lies in another buffer than the task before it");
    expect(!pools || !start.ends_chain, "a kick that ends in a pool raises no interrupt");
    expect(!task_.loads_lut() || start.prefetch == rockchip::Prefetch::kOff,
           "erratum H15: a job that loads the LUT must not prefetch its tasks");
    (pools ? pool : start.blocks == kWithCmac ? run_convolution : upsample)(task_, traffic);
    check_small_results(traffic, start);
    task_.next_task();
    last_ = start;
    return traffic.doubts();
  }

  // Only a large task in between, or a kick of its own, is known to help.
  void check_small_results(const Traffic& traffic, const Start& start) {
    if (!start.follows) small_results_.clear();
    for (const Layout& result : small_results_) {
      for (const Traffic::Read& read : traffic.reads())
        expect(!overlap_of(read.layout, result),
               "fault B10: it reads what a very small task of the same kick has just written");
    }
    const Layout& result = traffic.written();
    if (std::ssize(result.surfaces) * result.rows * result.row_bytes > int64_t{28} * 28 * 16)
      return small_results_.clear();
    small_results_.push_back(result);
  }

  WholeTask task_{register_table()};
  Start last_{};
  std::vector<Layout> small_results_;
};

}  // namespace

const rockchip::RegisterTable& register_table() {
  // NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define KNAP_FIELD(name, low, width) {0, low, width, #name},
#define KNAP_REGISTER(block, name, offset, ...) {#block, #name, offset, {__VA_ARGS__}},
  // NOLINTEND(bugprone-macro-parentheses)
  static const rockchip::RegisterTable table({
#include "runtime/npu/chips/rk3568/registers.def"
  });
#undef KNAP_REGISTER
#undef KNAP_FIELD
  return table;
}

std::unique_ptr<rockchip::SimCore> simulate(const rockchip::SimMemory& memory,
                                            rockchip::SimOptions options) {
  return std::make_unique<Simulator>(memory, options);
}

}  // namespace knap::rk3568
