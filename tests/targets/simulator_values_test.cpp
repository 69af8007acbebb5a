// The arithmetic and addressing that other projects' jobs (test_replay.py) leave untested.
#include <gmock/gmock.h>

#include "tests/support/random.h"
#include "tests/targets/simulator_tasks.h"

namespace knap::rk3588::sim::fixture {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<int8_t> run_on(Chip& chip, const Program& task, const std::vector<int8_t>& input) {
  chip.put(kInput, input);
  chip.run(task);
  return chip.get<int8_t>(kOutput, std::ssize(input));
}

std::vector<int8_t> run_on(const Program& task, const std::vector<int8_t>& input,
                           SimOptions options = {.strict = true}) {
  Chip chip(options);
  return run_on(chip, task, input);
}

std::vector<uint16_t> halves(const std::vector<float>& values) {
  std::vector<uint16_t> result;
  for (const float value : values) result.push_back(float_to_half(value));
  return result;
}

// A column tile of a wider input, written as int32 with a notch.
TEST(SimulatorValues, ConvolutionFollowsTheAddressFormulas) {
  test::Random random(3);
  const auto pick = [&](int low, int high) { return static_cast<int>(random.integer(low, high)); };
  for (int round = 0; round < 20; ++round) {
    ConvShape s{pick(1, 6), pick(1, 6), 16 * pick(1, 5), 2 * pick(1, 20), pick(1, 4),
                pick(1, 4), pick(1, 4), pick(1, 4),      pick(1, 3)};
    s.left = pick(0, s.kernel_width - 1);
    s.top = pick(0, s.kernel_height - 1);
    s.out_width = pick(1, 3);
    s.out_height = pick(1, 3);
    const int full_width = s.width + pick(0, 3);
    const int notch = pick(0, 2);
    const int surface = (s.out_width + notch) * s.out_height;
    const int taps = s.kernel_width * s.kernel_height;
    const auto input = random.bytes(int64_t{full_width} * s.height * s.channels);
    const auto weights = random.bytes(int64_t{taps} * s.channels * s.kernels);
    Chip chip({.strict = true});
    chip.put(kInput, input);
    chip.put(kWeights, weights);
    chip.run(conv_task(s)
                 .set(cna::CONV_CON1::GROUP_LINE_OFF, 1)
                 .set(cna::DMA_CON1::LINE_STRIDE, full_width)
                 .set(cna::DMA_CON2::SURF_STRIDE, full_width * s.height - s.width)
                 .set(cna::PAD_CON1::kOffset, -7)
                 .set(dpu::DATA_FORMAT::OUT_PRECISION, kInt32)
                 .set(dpu::BS_OW_CFG::kOffset, 0x7fe)
                 .set(dpu::DATA_CUBE_NOTCH_ADDR::kOffset, notch * 0x10001)
                 .set(dpu::DST_SURF_STRIDE::DST_SURF_STRIDE, surface)
                 .set(dpu::SURFACE_ADD::SURF_ADD, 8 * surface));

    std::vector<int32_t> expected(size_t{64} * surface);
    for (int k = 0; k < s.kernels; ++k) {
      const int in_group = std::min(32, s.kernels - k / 32 * 32);
      for (int pixel = 0; pixel < s.out_width * s.out_height; ++pixel) {
        const int y = pixel / s.out_width;
        const int x = pixel % s.out_width;
        for (int i = 0; i < taps * s.channels; ++i) {
          const int tap = i / s.channels;
          const int c = i % s.channels;
          const int row = y * s.stride_y + tap / s.kernel_width * s.dilation - s.top;
          const int column = x * s.stride_x + tap % s.kernel_width * s.dilation - s.left;
          const bool inside = row >= 0 && row < s.height && column >= 0 && column < s.width;
          const int in_slice = std::min(32, s.channels - c / 32 * 32);
          expected[(k / 4 * surface + y * (s.out_width + notch) + x) * 4 + k % 4] +=
              (inside ? input[((c / 16 * s.height + row) * full_width + column) * 16 + c % 16]
                      : -7) *
              weights[k / 32 * 32 * taps * s.channels + c / 32 * 32 * taps * in_group +
                      (tap * in_group + k % 32) * in_slice + c % 32];
        }
      }
    }
    ASSERT_EQ(chip.get<int32_t>(kOutput, std::ssize(expected)), expected) << "round " << round;
  }
}

TEST(SimulatorValues, InputConverterMakesBytesSigned) {
  Chip chip({.strict = true});
  chip.put<uint8_t>(kInput, {0, 200});
  chip.put<int8_t>(kWeights, {1});
  chip.run(conv_task({.width = 2,
                      .height = 1,
                      .channels = 16,
                      .kernel_width = 1,
                      .kernel_height = 1,
                      .left = 0,
                      .top = 0,
                      .image_channels = 1})
               .set(cna::CVT_CON0::kOffset, 14 << 4)
               .set(cna::CVT_CON1::kOffset, 16384 << 16 | 0xff80)
               .set(cna::CVT_CON5::kOffset, 0xffff));
  const auto output = chip.get<int8_t>(kOutput, 32);
  EXPECT_EQ(output[0], -128);
  EXPECT_EQ(output[16], 72);
}

TEST(SimulatorValues, OutputConverterTies) {
  const std::vector<int8_t> input{-3, -1, 1, 3};
  Program task = copy_task().set(dpu::OUT_CVT_SHIFT::OUT_CVT_SHIFT, 1);
  EXPECT_THAT(run_on(task, input), ElementsAre(-2, 0, 0, 2));
  task.set(dpu::OUT_CVT_OFFSET::kOffset, 1);
  EXPECT_THAT(run_on(task, input), ElementsAre(0, 0, 2, 2));
  EXPECT_THAT(run_on(task, input, {.ties_always_away = true}), ElementsAre(-1, 0, 2, 3));
  EXPECT_THAT(run_on(Program(task).set(dpu::OUT_CVT_SHIFT::CVT_ROUND, 1), input),
              ElementsAre(-1, 0, 2, 3));
  task.set(dpu::OUT_CVT_SHIFT::CVT_TYPE, 1).set(dpu::OUT_CVT_OFFSET::kOffset, 2);
  EXPECT_THAT(run_on(task, input), ElementsAre(0, 0, 2, 2));
}

TEST(SimulatorValues, BsAddsFirstAndShiftsWideProducts) {
  const Program task = copy_task()
                           .set(dpu::BS_CFG::kOffset, 0x20040)
                           .set(dpu::BS_ALU_CFG::kOffset, 5 << 25)
                           .set(dpu::BS_MUL_CFG::kOffset, 16384 << 16 | 40 << 8)
                           .set(dpu::DATA_FORMAT::BS_MUL_SHIFT_VALUE_NEG, 40);
  EXPECT_THAT(run_on(task, {-1, 0, 1}), ElementsAre(2, 2, 3));
}

TEST(SimulatorValues, BnMultipliesFirstAndWarnsOnlyWhenItRounds) {
  const Program task = copy_task()
                           .set(dpu::BN_CFG::kOffset, 0x20080)
                           .set(dpu::BN_ALU_CFG::kOffset, 4)
                           .set(dpu::BN_MUL_CFG::kOffset, 3 << 16 | 1 << 8)
                           .set(dpu::BN_RELUX_CMP_VALUE::kOffset, 20)
                           .set(dpu::DATA_FORMAT::BN_MUL_SHIFT_VALUE_NEG, 1);
  Chip chip;
  EXPECT_THAT(run_on(chip, task, {-10, 2, 100}), ElementsAre(0, 5, 20));
  EXPECT_THAT(chip.simulator->warnings(), IsEmpty());
  run_on(chip, task, {1});
  EXPECT_THAT(chip.simulator->warnings(), ElementsAre(HasSubstr("BN rounds")));
}

TEST(SimulatorValues, LutInterpolatesAndFollowsItsSlopes) {
  Program task = copy_task();
  with_lut(task, [](int u) { return u < 0 ? u / 2 : u; })
      .set(dpu::BN_CFG::kOffset, 0x42)
      .set(dpu::BN_MUL_CFG::BN_MUL_OPERAND, 200)
      .set(dpu::LUT_LE_SLOPE_SCALE::LUT_LE_SLOPE_UFLOW_SCALE, -1)
      .set(dpu::LUT_LO_SLOPE_SCALE::LUT_LO_SLOPE_OFLOW_SCALE, 4)
      .set(dpu::LUT_LO_SLOPE_SHIFT::LUT_LO_SLOPE_OFLOW_SHIFT, 1)
      .set(dpu::OUT_CVT_SHIFT::OUT_CVT_SHIFT, 8);
  // Before the shift: -8192 + 3616, -1100, 2200 and 16384 + 2 * 3616.
  EXPECT_THAT(run_on(task, {-100, -11, 11, 100}), ElementsAre(-18, -4, 9, 92));
}

TEST(SimulatorValues, Fp16DepthwiseWithBiasAndLimit) {
  Chip chip({.strict = true});
  chip.put(kInput, halves({1.5, -2, 3}));
  chip.put(kWeights, halves({2, 2, 4}));
  chip.put<float>(kOperands, {0.25, 1, 0});
  chip.run(conv_task({.kernel_width = 1,
                      .kernel_height = 1,
                      .left = 0,
                      .top = 0,
                      .depthwise = true,
                      .fp16 = true})
               .set(dpu::BS_CFG::kOffset, 0x20150)
               .set(dpu_rdma::BRDMA_CFG::BRDMA_DATA_USE, 1)
               .set(dpu_rdma::BS_BASE_ADDR::kOffset, kOperands)
               .set(dpu::BN_CFG::kOffset, 0x92)
               .set(dpu::BN_RELUX_CMP_VALUE::kOffset, reinterpret_bits<uint32_t>(6.0F)));
  EXPECT_EQ(chip.get<uint16_t>(kOutput, 3), halves({3.25, 0, 6}));
}

TEST(SimulatorValues, Fp16RoundsOnceForEachRunOf32Products) {
  const auto sum_with_last_at = [](int last) {
    std::vector<float> values(64);
    values[0] = values[last] = 8192;
    values[1] = 1;
    Chip chip;
    chip.put(kInput, halves(values));
    values[last] = -8192;
    chip.put(kWeights, halves(values));
    chip.run(conv_task({.width = 1,
                        .height = 1,
                        .channels = 64,
                        .kernels = 1,
                        .kernel_width = 1,
                        .kernel_height = 1,
                        .left = 0,
                        .top = 0,
                        .fp16 = true}));
    return half_to_float(chip.get<uint16_t>(kOutput, 1)[0]);
  };
  EXPECT_EQ(sum_with_last_at(31), 1);
  EXPECT_EQ(sum_with_last_at(32), 0);
}

TEST(SimulatorValues, PoolingMethodsAndPadding) {
  std::vector<int8_t> input(size_t{4} * kAtomBytes);
  for (const int pixel : {0, 1, 2, 3}) input[pixel * size_t{kAtomBytes}] = -1 - pixel;
  const Field method = ppu::OPERATION_MODE_CFG::POOLING_METHOD;
  Program task = pool_task(2, 2, 2)
                     .set(ppu::RECIP_KERNEL_WIDTH::kOffset, 32768)
                     .set(ppu::RECIP_KERNEL_HEIGHT::kOffset, 32768);
  EXPECT_EQ(run_on(task.set(method, 0), input)[0], -2);
  EXPECT_EQ(run_on(task.set(method, 1), input)[0], -1);
  EXPECT_EQ(run_on(task.set(method, 2), input)[0], -4);
  task.set(ppu::POOLING_PADDING_CFG::PAD_TOP, 1).set(ppu::PADDING_VALUE_1_CFG::kOffset, 0x7ff80);
  EXPECT_EQ(run_on(task, input)[0], -128);
}

}  // namespace
}  // namespace knap::rk3588::sim::fixture
