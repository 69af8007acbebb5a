// Each test starts from a task that runs cleanly, and spoils it.
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "targets/rockchip/chips/rk3588/sim/cbuf.h"
#include "tests/support/checks.h"
#include "tests/targets/simulator_tasks.h"

namespace knap::rk3588::sim::fixture {
namespace {

using test::fails_with;
using testing::ElementsAre;
using testing::HasSubstr;

void expect_refusal(const Program& good, const Program& bad, const std::string& reason) {
  EXPECT_NO_THROW(Chip({.strict = true}).run(good)) << reason;
  EXPECT_THAT([&] { Chip().run(bad); }, fails_with(reason));
}

template <class Target>
void expect_refusal(const Program& good, Target target, int64_t value, const std::string& reason) {
  expect_refusal(good, Program(good).set(target, value), reason);
}

Program streamed_task() {
  return conv_task({.height = 12, .channels = 128, .kernels = 96, .data_banks = 9});
}

TEST(SimulatorErrata, TheFp16LutSpoilsZeros) {
  const auto flat_at = [](int entry) {
    Program program = copy_task(16, 1, 8);
    in_fp16(program)
        .set(dpu_rdma::FEATURE_MODE_CFG::kOffset, 0x17849)
        .set(dpu::OUT_CVT_SHIFT::kOffset, 15 << 12)
        .set(dpu::OUT_CVT_SHIFT::CVT_TYPE, 1);
    return with_lut(program, [=](int) { return entry; });
  };
  expect_refusal(flat_at(1), flat_at(0), "the fp16 LUT fault");
  expect_refusal(flat_at(0).set(dpu::OUT_CVT_OFFSET::kOffset, 1), flat_at(0), "LUT fault");
  Chip lenient({.shows_lut_fault = true});
  lenient.run(flat_at(0));
  EXPECT_THAT(lenient.get<uint16_t>(kOutput, 8), testing::Each(0x4400))
      << "the reported spike of 4";
  EXPECT_THAT(lenient.simulator->warnings(), ElementsAre(HasSubstr("LUT fault")));
}

TEST(SimulatorErrata, H2MainReaderBehindConvolution) {
  expect_refusal(conv_task(), dpu_rdma::FEATURE_MODE_CFG::MRDMA_DISABLE, 0, "task 0: erratum H2:");
}

TEST(SimulatorErrata, H3OperandsForBypassedStage) {
  expect_refusal(conv_task(), dpu_rdma::BRDMA_CFG::BRDMA_DATA_USE, 1, "H3:");
}

TEST(SimulatorErrata, H4CombinedReadersWithoutConvolution) {
  expect_refusal(copy_task(), dpu_rdma::FEATURE_MODE_CFG::COMB_USE, 5, "H4:");
}

TEST(SimulatorErrata, H5StreamedWeights) {
  expect_refusal(streamed_task(), cna::CBUF_CON0::WEIGHT_BANK, 2, "H5:");
  expect_refusal(streamed_task(), cna::CBUF_CON0::FC_DATA_BANK, 1, "H5:");
  expect_refusal(streamed_task(), cna::CBUF_CON0::WEIGHT_REUSE, 1, "with streamed weights");
}

TEST(SimulatorErrata, H6ChannelsEndInsideGroup) {
  expect_refusal(conv_task({.kernels = 16}), core::DATAOUT_SIZE_1::kOffset, 15, "H6:");
  expect_refusal(conv_task({.depthwise = true}), core::DATAOUT_SIZE_1::kOffset, 31, "H6:");
}

TEST(SimulatorErrata, H7DepthwiseGroupsOnDirectConvolution) {
  expect_refusal(conv_task(), dpu::BS_OW_CFG::kOffset, 0x36c, "H7:");
}

TEST(SimulatorErrata, H8KernelsPointers) {
  expect_refusal(conv_task(), cna::S_POINTER::kOffset, 0xe, "H8:");
  expect_refusal(conv_task(), core::S_POINTER::kOffset, 0xe, "H8:");
}

TEST(SimulatorErrata, H9WidePooling) {
  for (const auto& [window, widest] : {std::pair{2, 64}, {3, 32}, {4, 32}, {5, 16}, {8, 16}}) {
    expect_refusal(pool_task(widest + window - 1, 8, window), pool_task(widest + window, 8, window),
                   "H9:");
  }
  // Padding widens the output, and that is what counts.
  expect_refusal(pool_task(20, 8, 5),
                 pool_task(20, 8, 5)
                     .set(ppu::POOLING_PADDING_CFG::kOffset, 0x0202)
                     .set(ppu::DATA_CUBE_OUT_WIDTH::kOffset, 19),
                 "hangs with 20 output columns");
}

TEST(SimulatorErrata, H9PoolingStrideAndPadding) {
  Program task = pool_task(8, 8, 2).set(ppu::DATA_CUBE_OUT_WIDTH::kOffset, 2);
  const Field stride = ppu::POOLING_KERNEL_CFG::KERNEL_STRIDE_WIDTH;
  expect_refusal(task.set(stride, 1), stride, 2, "H9: a pooling stride");
  const Field padding = ppu::POOLING_PADDING_CFG::PAD_BOTTOM;
  expect_refusal(task.set(padding, 1), padding, 2, "H9: padding");
}

TEST(SimulatorErrata, H10MissingOperandOfBn) {
  expect_refusal(conv_task(), dpu_rdma::NRDMA_CFG::NRDMA_DATA_USE, 7, "H10:");
}

TEST(SimulatorErrata, H11MacGating) {
  expect_refusal(conv_task(), core::MAC_GATING::kOffset, 0, "H11:");
}

TEST(SimulatorErrata, H12ConverterOfFp16Operand) {
  Program task = copy_task();
  in_fp16(task);
  expect_refusal(task.set(dpu::EW_CFG::kOffset, 0x384), dpu::EW_CFG::EW_OP_CVT_BYPASS, 0, "H12:");
  expect_refusal(task.set(dpu::EW_CFG::kOffset, 0x20280), dpu::EW_CFG::EW_OP_CVT_BYPASS, 1, "H12:");
}

TEST(SimulatorErrata, H13LargeFp16Kernel) {
  const auto task = [](int channels) {
    return conv_task(
        {.channels = channels, .kernels = 16, .kernel_width = 7, .kernel_height = 7, .fp16 = true});
  };
  expect_refusal(task(64), task(96), "H13:");
}

TEST(SimulatorErrata, W1InputBeyondItsBanks) {
  expect_refusal(conv_task({.width = 32, .height = 32, .data_banks = 1}),
                 conv_task({.width = 32, .height = 33, .data_banks = 1}), "W1:");
}

TEST(SimulatorErrata, W2ValueBeyondItsField) {
  expect_refusal(conv_task({.width = 2047, .height = 1}), conv_task({.width = 2500, .height = 1}),
                 "W2:");
  expect_refusal(conv_task(), cna::PAD_CON0::kOffset, 16 << 4, "W2:");
}

TEST(SimulatorErrata, W3SurfaceStrideFromWholeQuarters) {
  expect_refusal(conv_task(), cna::DMA_CON2::SURF_STRIDE, 4 * 8 * (6 / 4 - 1), "W3:");
}

TEST(SimulatorErrata, W4OneShiftOfTwo) {
  const Program task = conv_task()
                           .set(dpu::BS_CFG::kOffset, 0x42)
                           .set(dpu::BS_MUL_CFG::BS_MUL_SHIFT_VALUE, 14)
                           .set(dpu::DATA_FORMAT::BS_MUL_SHIFT_VALUE_NEG, 14);
  expect_refusal(task, dpu::DATA_FORMAT::BS_MUL_SHIFT_VALUE_NEG, 0, "W4:");
}

TEST(SimulatorErrata, W5NegativeScale) {
  expect_refusal(conv_task(), dpu::OUT_CVT_SCALE::OUT_CVT_SCALE, 0x8000, "W5:");
}

TEST(SimulatorErrata, W6DepthwisePaddingByte) {
  Program task = conv_task({.depthwise = true});
  Chip chip;
  chip.run(task.set(cna::PAD_CON1::kOffset, 0x0505));
  chip.run(task.set(cna::PAD_CON1::kOffset, 0x0005));
  EXPECT_THAT(chip.simulator->warnings(), ElementsAre(HasSubstr("task 1: erratum W6:")));
  EXPECT_THAT([&] { Chip({.strict = true}).run(task); }, fails_with("W6:"));
}

TEST(SimulatorErrata, W7UnalignedImage) {
  expect_refusal(conv_task({.channels = 16, .image_channels = 3}), cna::FEATURE_DATA_ADDR::kOffset,
                 kInput + 24, "W7:");
}

TEST(SimulatorErrata, W8OddKernelCount) {
  expect_refusal(conv_task({.kernels = 18}), conv_task({.kernels = 17}), "W8:");
}

TEST(SimulatorErrata, W9NoOriginalChannels) {
  expect_refusal(copy_task(), dpu::DATA_CUBE_CHANNEL::ORIG_CHANNEL, 0, "W9:");
}

TEST(SimulatorErrata, W10WidestCube) { expect_refusal(copy_task(8176), copy_task(8191), "W10:"); }

TEST(SimulatorErrata, W11WideRowOfManyChannels) {
  const auto task = [](int width) {
    return conv_task({.width = width, .height = 1, .channels = 192, .data_banks = 8});
  };
  expect_refusal(task(1023), task(1024), "W11:");
}

TEST(SimulatorErrata, W12FewGrainsWhileStreaming) {
  expect_refusal(streamed_task(), cna::CONV_CON2::FEATURE_GRAINS, 2, "W12:");
}

TEST(SimulatorErrata, W13EntriesWithoutSpareAtom) {
  expect_refusal(conv_task({.channels = 48}), cna::CBUF_CON1::DATA_ENTRIES, 6, "W13:");
}

TEST(SimulatorErrata, W14UnpaddedWeights) {
  expect_refusal(conv_task(), cna::WEIGHT_SIZE1::kOffset, 9 * 24, "W14:");
}

TEST(SimulatorErrata, C7LutLastsOneJob) {
  Program task = copy_task();
  Chip chip;
  chip.run(with_lut(task, [](int u) { return u; }));
  task.first_words.clear();
  chip.run(task);
  chip.simulator->begin_job();
  EXPECT_THAT([&] { chip.run(task); }, fails_with("task 0: erratum C7:"));
}

TEST(SimulatorRules, LutWithAnotherOperation) {
  Program task = copy_task();
  with_lut(task, [](int) { return -1; });
  expect_refusal(task, dpu::EW_CFG::kOffset, 0x300, "a LUT result is negative");
  expect_refusal(task, dpu::EW_CFG::kOffset, 0x20300, "order of the LUT");
}

TEST(SimulatorRules, BlocksMustAgree) {
  expect_refusal(conv_task(), dpu::WDMA_SIZE_1::HEIGHT_WDMA, 4, "HEIGHT_WDMA");
  expect_refusal(conv_task(), dpu_rdma::DATA_CUBE_CHANNEL::CHANNEL, 15, "DPU_RDMA");
  expect_refusal(conv_task(), dpu::BS_CFG::kOffset, 0x20150, "does not fetch");
  expect_refusal(conv_task(), dpu::EW_CFG::kOffset, 0x904202c0, "waits for ERDMA");
  expect_refusal(conv_task(), core::MISC_CFG::QD_EN, 0, "QD_EN");
}

TEST(SimulatorRules, AccessStaysInsideBuffersAndOffItsOwnOutput) {
  const uint16_t output = dpu::DST_BASE_ADDR::kOffset;
  const int bytes = 2 * 8 * 6 * kAtomBytes;
  const uint32_t last = kOutput + (1 << 19) - bytes;
  // Sixteen kernels still write 32 channels.
  expect_refusal(conv_task({.kernels = 16}).set(output, last), output, last + 16,
                 "outside a buffer");
  expect_refusal(conv_task(), cna::FEATURE_DATA_ADDR::kOffset, kInput - 16, "outside a buffer");
  expect_refusal(conv_task().set(output, kInput + bytes), output, kInput + bytes - 16,
                 "reads what it writes");
  expect_refusal(conv_task(), output, kOutput + 8, "no multiple of 16");
  expect_refusal(conv_task(), dpu::DST_SURF_STRIDE::kOffset, 16, "surfaces overlap");
}

TEST(SimulatorRules, UnwrittenRegisterComesFromTwoTasksBefore) {
  Program partial = copy_task();
  partial.registers.erase(dpu::OUT_CVT_OFFSET::kOffset);
  Chip once;
  once.run(copy_task());
  EXPECT_THAT([&] { once.run(partial); }, fails_with("task 1: DPU OUT_CVT_OFFSET is unwritten"));

  Chip twice;
  for (const int offset : {5, 9}) twice.run(copy_task().set(dpu::OUT_CVT_OFFSET::kOffset, offset));
  twice.run(partial);
  EXPECT_THAT(twice.get<int8_t>(kOutput, 1), ElementsAre(5));
  EXPECT_THAT(twice.simulator->warnings(), ElementsAre(HasSubstr("left over")));
}

TEST(SimulatorRules, ReuseNeedsTheSameBytesInTheSameBanks) {
  for (const Field reuse : {cna::CBUF_CON0::WEIGHT_REUSE, cna::CBUF_CON0::DATA_REUSE}) {
    expect_refusal(conv_task(), reuse, 1, reuse.name);
    Chip chip;
    chip.run(conv_task());
    chip.run(conv_task().set(reuse, 1));
    EXPECT_THAT([&] { chip.run(conv_task({.data_banks = 5}).set(reuse, 1)); },
                fails_with(reuse.name));
    for (const uint32_t address : {kInput, kWeights}) chip.put<int8_t>(address, {1});
    EXPECT_THAT([&] { chip.run(conv_task().set(reuse, 1)); }, fails_with(reuse.name));
  }
}

TEST(SimulatorRules, MalformedWords) {
  const auto run_with = [](int from_end, uint64_t word) {
    return [=] {
      std::vector<uint64_t> words = copy_task().words();
      words.end()[-from_end] = word;
      Chip().run(words);
    };
  };
  EXPECT_THAT(run_with(1, 0), fails_with("do not end in a start word"));
  EXPECT_THAT(run_with(1, npu::start_word(0x08)), fails_with("no combination"));
  EXPECT_THAT(run_with(2, 0), fails_with("just before the start word"));
  EXPECT_THAT(run_with(4, 0x0201'0000'0000'4020), fails_with("no register write"));
  EXPECT_THAT(run_with(4, npu::command_word(0x4ffc, 0)), fails_with("no register at 0x4ffc"));
}

// Only as far as the on-chip buffer: multiplying them all out would take minutes.
TEST(SimulatorRules, AcceptsTheVendorsTilingPlans) {
  const char* data = std::getenv("KNAPPER_TEST_DATA");
  if (data == nullptr || *data == '\0') GTEST_SKIP() << "KNAPPER_TEST_DATA is not set";
  std::ifstream table(std::string(data) + "/hardware/captures/vendor-int8-tiling-plans.tsv");
  std::string header;
  ASSERT_TRUE(std::getline(table, header));
  const Chip chip({}, 8 << 20);
  int count = 0;
  for (std::string line; std::getline(table, line); ++count) {
    std::map<std::string, int> plan;
    std::istringstream names(header);
    std::istringstream values(line);
    for (std::string name; names >> name;) values >> plan[name];
    const int channels = plan.at("cin");
    Program program = conv_task({.width = plan.at("in_width"),
                                 .height = plan.at("in_rows"),
                                 .channels = static_cast<int>(round_up(channels, 16)),
                                 .kernels = plan.at("kernels"),
                                 .kernel_width = plan.at("kernel_w"),
                                 .kernel_height = plan.at("kernel_h"),
                                 .left = plan.at("pad_left"),
                                 .top = plan.at("pad_top"),
                                 .out_width = plan.at("out_width"),
                                 .out_height = plan.at("out_rows"),
                                 .data_banks = plan.at("cbuf_data_banks"),
                                 .image_channels = channels <= 4 ? channels : 0});
    program.set(cna::CBUF_CON0::WEIGHT_BANK, plan.at("cbuf_weight_banks"))
        .set(cna::CBUF_CON1::kOffset, plan.at("cbuf_data_entries"))
        .set(cna::CONV_CON2::FEATURE_GRAINS, plan.at("feature_grains"))
        .set(cna::FEATURE_DATA_ADDR::kOffset, kInput + plan.at("in_offset"));
    RegisterFile registers;
    Task task(registers, {chip.memory, {}, kAtomBytes});
    for (const auto& [offset, value] : program.registers) registers.write(task, offset, value);
    ASSERT_NO_THROW(Cbuf().load(task, decode_convolution(task))) << line;
    ASSERT_THAT(task.doubts(), testing::Each(HasSubstr("no spare bank"))) << line;
  }
  EXPECT_GT(count, 3000);
}

}  // namespace
}  // namespace knap::rk3588::sim::fixture
