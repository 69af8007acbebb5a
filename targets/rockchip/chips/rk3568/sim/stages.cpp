#include "targets/rockchip/chips/rk3568/sim/stages.h"

#include "runtime/npu/chips/rk3568/registers.h"

namespace knap::rk3568 {

using namespace rockchip::sim;

namespace {

constexpr int kStepBits = 5;
constexpr int64_t kTableSpan = 512 << kStepBits;

}  // namespace

Stages::Stages(const WholeTask& task, Traffic& traffic, const Int8Convolution& conv)
    : traffic_(traffic),
      output_{task.signed_value(dpu::OUT_CVT_SCALE::OUT_CVT_SCALE),
              task.signed_value(dpu::OUT_CVT_OFFSET::OUT_CVT_OFFSET),
              static_cast<int>(task[dpu::OUT_CVT_SHIFT::OUT_CVT_SHIFT]),
              traffic.options().ties_always_away} {
  using namespace dpu;
  expect(output_.scale >= 0, "the output converter's multiplier must be below 32768");
  task.expect_value(
      {OUT_CVT_SCALE::FP32TOFP16_EN, OUT_CVT_SHIFT::MINUS_EXP, OUT_CVT_SHIFT::CVT_ROUND,
       OUT_CVT_SHIFT::CVT_TYPE, EW_CVT_SCALE_VALUE::EW_TRUNCATE, DATA_FORMAT::EW_TRUNCATE_NEG},
      0);
  decode_bn(task);
  const uint32_t mode = task.whole(EW_CFG::kOffset);
  rectifies_sum_ = mode == 0x900000d0;
  const bool adds = rectifies_sum_ || mode == 0x900002d0;
  expect_modelled(adds || mode == 0x383 || mode == 0x302, "this EW_CFG");
  task.expect_whole({{dpu_rdma::ERDMA_CFG::kOffset, adds ? 0x40000000 : 1}});
  if (adds) decode_sum(task, conv);
  if (mode == 0x302) decode_lut(task);
}

void Stages::decode_bn(const WholeTask& task) {
  using namespace dpu;
  const uint32_t mode = task.whole(BN_CFG::kOffset);
  expect_modelled(mode == 0x53 || mode == 0x92 || mode == 0x12 || mode == 0x48, "this BN_CFG");
  if (mode == 0x92 || mode == 0x12)
    limit_ = mode == 0x92 ? task.signed_value(BN_RELUX_CMP_VALUE::BN_RELUX_CMP_DAT) : INT32_MAX;
  if (mode != 0x48) return;
  task.expect_value({DATA_FORMAT::BN_MUL_SHIFT_VALUE_NEG}, task[BN_MUL_CFG::BN_MUL_SHIFT_VALUE]);
  task.expect_value({BN_MUL_CFG::BN_MUL_SRC, BN_MUL_CFG::BN_TRUNCATE_SRC}, 0);
  bn_ = {task.signed_value(BN_ALU_CFG::BN_ALU_OPERAND),
         task.signed_value(BN_MUL_CFG::BN_MUL_OPERAND),
         static_cast<int>(task[BN_MUL_CFG::BN_MUL_SHIFT_VALUE])};
}

void Stages::decode_sum(const WholeTask& task, const Int8Convolution& conv) {
  using namespace dpu_rdma;
  const int64_t channels = std::ssize(conv.operands), pitch = task[EW_SURF_STRIDE::EW_SURF_STRIDE],
                row = conv.x.output * kAtomBytes;
  expect(!conv.depthwise, "an add fused into a depthwise task reads the wrong surfaces");
  expect(channels == 16 || channels % 32 == 0, "a fused add goes wrong with ", channels,
         " channels");
  expect(pitch % 32 == 0, "fault B7: the residual's surfaces are not padded to four pixels");
  task.expect_value({EW_LINE_STRIDE::EW_LINE_STRIDE}, pitch - kAtomBytes);
  task.expect_value({SURF_NOTCH::SURF_NOTCH_ADDR}, pitch - row * conv.y.output);
  residual_ =
      traffic_.read({evenly_spaced(task[EW_BASE_ADDR::EW_BASE_ADDR], pitch, channels / kAtomBytes),
                     conv.y.output, row, row},
                    "the residual");
  const int64_t factor = task.signed_value(dpu::EW_CVT_SCALE_VALUE::EW_OP_CVT_SCALE);
  residual_scale_ = {task.signed_value(dpu::EW_CVT_OFFSET_VALUE::EW_OP_CVT_OFFSET) * factor, factor,
                     static_cast<int>(task[dpu::EW_CVT_SCALE_VALUE::EW_OP_CVT_SHIFT])};
}

void Stages::decode_lut(const WholeTask& task) {
  using namespace dpu;
  upper_start_ = task.signed_value(LUT_LO_START::LUT_LO_START);
  const uint32_t mode = task.whole(LUT_CFG::kOffset);
  expect_modelled((mode == 0x28 && upper_start_ <= 0 && upper_start_ > -kTableSpan) ||
                      (mode == 0x68 && upper_start_ == 0),
                  "this arrangement of the LUT");
  task.expect_whole({{LUT_INFO::kOffset, 0x50500},
                     {LUT_LE_START::kOffset, -kTableSpan},
                     {LUT_LE_END::kOffset, 0},
                     {LUT_LO_END::kOffset, upper_start_ + kTableSpan}});
  lower_ = task.lut_table(0);
  upper_ = task.lut_table(1);
  below_ = {0, task.signed_value(LUT_LE_SLOPE_SCALE::LUT_LE_SLOPE_UFLOW_SCALE),
            static_cast<int>(task[LUT_LE_SLOPE_SHIFT::LUT_LE_SLOPE_UFLOW_SHIFT])};
  above_ = {0, task.signed_value(LUT_LO_SLOPE_SCALE::LUT_LO_SLOPE_OFLOW_SCALE),
            static_cast<int>(task[LUT_LO_SLOPE_SHIFT::LUT_LO_SLOPE_OFLOW_SHIFT])};
}

int64_t Stages::scaled(int64_t value, const Scale& scale) {
  const int64_t product = value * scale.factor + scale.offset;
  rounded_ |= fraction(product, scale.shift) != 0;
  return saturate<int32_t>(round_to_even(product, scale.shift));
}

int64_t Stages::look_up(int64_t value) {
  constexpr int64_t kDoubtfulEntries = 8;
  if (value < -kTableSpan)
    return saturate<int32_t>(lower_.front() + scaled(value + kTableSpan, below_));
  if (value <= 0) return interpolate(lower_, value + kTableSpan, kStepBits, rounded_);
  const int64_t distance = value - upper_start_;
  read_first_entries_ |= distance >> kStepBits < kDoubtfulEntries;
  return distance > kTableSpan
             ? saturate<int32_t>(upper_.back() + scaled(distance - kTableSpan, above_))
             : interpolate(upper_, distance, kStepBits, rounded_);
}

void Stages::finish(int64_t y, int64_t x, std::span<int64_t> values) {
  for (int64_t c = 0; c < std::ssize(values); ++c) {
    int64_t& value = values[c];
    if (bn_) value = scaled(value, *bn_);
    if (limit_) value = std::min(std::max<int64_t>(value, 0), *limit_);
    if (!residual_.starts.empty())
      value = saturate<int32_t>(
          value + scaled(load<int8_t>(residual_.atom(c / kAtomBytes, y, x), c % kAtomBytes),
                         residual_scale_));
    if (rectifies_sum_) value = std::max<int64_t>(value, 0);
    if (!lower_.empty()) value = look_up(value);
  }
  tied_ |= output_.convert(values);
}

void Stages::report_doubts() const {
  if (rounded_) traffic_.doubt("BN, the EW converter or the LUT rounds, by an unknown rule");
  if (tied_) traffic_.doubt("the output converter meets a tie, whose rule is unknown");
  if (read_first_entries_)
    traffic_.doubt("the first entries of the LUT's upper table read back wrong");
}

}  // namespace knap::rk3568
