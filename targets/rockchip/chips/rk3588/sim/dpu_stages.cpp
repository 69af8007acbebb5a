// The settings of the DPU's stages: BS, BN, EW with its LUT, and the output converter.
#include "targets/rockchip/chips/rk3588/sim/dpu.h"

namespace knap::rk3588::sim {
namespace {

constexpr int kAddAlgorithm = 2;
constexpr int kDivideAlgorithm = 3;
constexpr int kSubtractAlgorithm = 4;

// The bits of BRDMA_DATA_USE and NRDMA_DATA_USE.
constexpr int kAddends = 1;
constexpr int kGains = 2;
constexpr int kFactors = 4;

// BS and BN have the same fields, in registers that lie this far apart.
constexpr int kBnDistance = dpu::BN_CFG::kOffset - dpu::BS_CFG::kOffset;

struct Operands {
  std::vector<uint32_t> addends;
  std::vector<int16_t> gains;
  std::vector<uint16_t> factors;
};

Operands read_operands(Task& task, int64_t use, int64_t address, int64_t channels) {
  Operands operands;
  if (use == 0) return operands;
  const bool in_blocks = use == (kAddends | kGains | kFactors);
  expect_modelled(in_blocks || use == kAddends || use == kFactors,
                  "this choice of per-channel operands");
  const int64_t size = channels * (in_blocks ? 8 : use == kAddends ? 4 : 2);
  const std::byte* bytes = task.read(address, size, "the per-channel operands");
  for (int64_t c = 0; c < channels; ++c) {
    if (in_blocks) {
      const std::byte* block = bytes + c / 8 * 64;
      operands.addends.push_back(load<uint32_t>(block, c % 8));
      operands.gains.push_back(load<int16_t>(block + 32, c % 8));
      operands.factors.push_back(load<uint16_t>(block + 48, c % 8));
    } else if (use == kAddends) {
      operands.addends.push_back(load<uint32_t>(bytes, c));
    } else {
      operands.factors.push_back(load<uint16_t>(bytes, c));
    }
  }
  return operands;
}

template <class T>
std::vector<T> per_channel(const Dpu& unit, bool from_memory, const std::vector<T>& fetched,
                           int64_t constant, const char* stage) {
  if (!from_memory) return std::vector<T>(unit.channels, static_cast<T>(constant));
  expect(!fetched.empty(), stage, " waits for a per-channel operand that DPU_RDMA does not fetch");
  return fetched;
}

Dpu::Stage decode_stage(Task& task, const Dpu& unit, bool is_bn, const Operands& operands) {
  const char* name = is_bn ? "BN" : "BS";
  const auto value = [&](Field field) {
    if (is_bn) field.offset += kBnDistance;
    return task[field];
  };
  Dpu::Stage stage{};
  if (value(dpu::BS_CFG::BS_BYPASS) != 0) return stage;

  stage.addends.resize(unit.channels);
  if (value(dpu::BS_CFG::BS_ALU_BYPASS) == 0) {
    stage.adds = value(dpu::BS_CFG::BS_ALU_ALGO) == kAddAlgorithm;
    stage.subtracts = value(dpu::BS_CFG::BS_ALU_ALGO) == kSubtractAlgorithm;
    expect_modelled(stage.adds || stage.subtracts, "this ALU_ALGO in BS or BN");
    stage.addends = per_channel(unit, value(dpu::BS_CFG::BS_ALU_SRC) != 0, operands.addends,
                                value(dpu::BS_ALU_CFG::BS_ALU_OPERAND), name);
  }

  const int64_t shift = value(dpu::BS_MUL_CFG::BS_MUL_SHIFT_VALUE);
  const int64_t negative_shift = task[is_bn ? dpu::DATA_FORMAT::BN_MUL_SHIFT_VALUE_NEG
                                            : dpu::DATA_FORMAT::BS_MUL_SHIFT_VALUE_NEG];
  const bool shifts = shift != 0 || negative_shift != 0;
  stage.multiplies = value(dpu::BS_CFG::BS_MUL_BYPASS) == 0;
  if (stage.multiplies) {
    stage.keeps_positive = value(dpu::BS_CFG::BS_MUL_PRELU) != 0;
    if (stage.keeps_positive && unit.precision == kInt8)
      task.doubt(join_text("PReLU in ", name, " is only proven in fp16"));
    expect(stage.keeps_positive || shift == negative_shift, "erratum W4: ", name,
           " shifts positive products by ", shift, " and negative ones by ", negative_shift);
    expect_modelled(unit.precision == kInt8 || !shifts, "a shift of fp16 products");
    expect_modelled(value(dpu::BS_MUL_CFG::BS_TRUNCATE_SRC) == 0, "shifts from memory");
    stage.shift = static_cast<int>(shift);
    stage.negative_shift = static_cast<int>(negative_shift);
    stage.factors = per_channel(unit, value(dpu::BS_MUL_CFG::BS_MUL_SRC) != 0, operands.factors,
                                value(dpu::BS_MUL_CFG::BS_MUL_OPERAND), name);
  } else if (shifts) {
    task.doubt(join_text("whether ", name, " shifts without its multiplier is unknown"));
  }
  stage.relu = {value(dpu::BS_CFG::BS_RELU_BYPASS) == 0, value(dpu::BS_CFG::BS_RELUX_EN) != 0,
                static_cast<uint32_t>(value(dpu::BS_RELUX_CMP_VALUE::BS_RELUX_CMP_DAT))};
  return stage;
}

void decode_bs(Task& task, Dpu& unit, bool has_readers) {
  const int64_t use = has_readers ? task[dpu_rdma::BRDMA_CFG::BRDMA_DATA_USE] : 0;
  const bool bypassed = task.on(dpu::BS_CFG::BS_BYPASS);
  expect(use == 0 || !bypassed, "erratum H3: BRDMA fetches operands while BS is bypassed");
  const Operands operands =
      read_operands(task, use, task[dpu_rdma::BS_BASE_ADDR::BS_BASE_ADDR], unit.channels);
  unit.bs = decode_stage(task, unit, false, operands);

  if (unit.precision != kInt8 || task.on(dpu::BS_OW_CFG::OD_BYPASS)) return;
  auto gains = per_channel(unit, task.on(dpu::BS_OW_CFG::OW_SRC), operands.gains,
                           task[dpu::BS_OW_OP::OW_OP], "BS");
  if (std::ranges::count(gains, 0) == std::ssize(gains)) return;
  if (bypassed) task.doubt("whether a bypassed BS applies the weight zero point is unknown");
  unit.input_sum_gains = std::move(gains);
}

void decode_bn(Task& task, Dpu& unit, bool has_readers) {
  const int64_t use = has_readers ? task[dpu_rdma::NRDMA_CFG::NRDMA_DATA_USE] : 0;
  expect((use & kGains) == 0, "erratum H10: NRDMA_DATA_USE asks for an operand that BN lacks");
  expect(use == 0 || !task.on(dpu::BN_CFG::BN_BYPASS),
         "erratum H3: NRDMA fetches operands while BN is bypassed");
  unit.bn = decode_stage(
      task, unit, true,
      read_operands(task, use, task[dpu_rdma::BN_BASE_ADDR::BN_BASE_ADDR], unit.channels));
}

Dpu::Operation decode_operation(const Task& task, const Dpu& unit) {
  if (task.on(dpu::EW_CFG::EW_OP_BYPASS)) return Dpu::Operation::kNone;
  if (task.on(dpu::EW_CFG::EW_OP_TYPE)) return Dpu::Operation::kMultiply;
  const int64_t algorithm = task[dpu::EW_CFG::EW_ALU_ALGO];
  if (algorithm == 0) return Dpu::Operation::kMax;
  if (algorithm == 1) return Dpu::Operation::kMin;
  if (algorithm == kAddAlgorithm) return Dpu::Operation::kAdd;
  if (algorithm == kDivideAlgorithm && unit.precision == kFp16) return Dpu::Operation::kDivide;
  expect_modelled(algorithm == kSubtractAlgorithm, "this EW_ALU_ALGO");
  return Dpu::Operation::kSubtract;
}

void decode_operand(Task& task, Dpu& unit) {
  Dpu::Elementwise& ew = unit.ew;
  ew.from_memory = task.on(dpu::EW_CFG::EW_OP_SRC);
  if (!ew.from_memory) {
    Field field = dpu::EW_OP_VALUE_0::EW_OPERAND_0;
    ew.constant = task.whole(field);
    for (; field.offset <= dpu::EW_OP_VALUE_7::kOffset; field.offset += 4)
      expect_modelled(task[field] == ew.constant, "EW_OP_VALUE registers that differ");
  }
  ew.converts = !task.on(dpu::EW_CFG::EW_OP_CVT_BYPASS);
  ew.adds_first = task.on(dpu::EW_CFG::EW_CVT_TYPE);
  ew.offset = task.signed_value(dpu::EW_CVT_OFFSET_VALUE::EW_OP_CVT_OFFSET);
  ew.scale = task.signed_value(dpu::EW_CVT_SCALE_VALUE::EW_OP_CVT_SCALE);
  ew.shift = static_cast<int>(task[dpu::EW_CVT_SCALE_VALUE::EW_OP_CVT_SHIFT]);
  if (unit.precision == kFp16) {
    expect(ew.operation != Dpu::Operation::kMultiply || !ew.converts,
           "erratum H12: an fp16 EW multiply hangs with the EW converter on");
    expect(ew.operation != Dpu::Operation::kAdd || ew.converts,
           "erratum H12: an fp16 EW add needs the EW converter on");
    expect_modelled(!ew.converts || (ew.offset == 0 && ew.scale == 1 && ew.shift == 0),
                    "scaling an fp16 EW operand");
  } else if (ew.converts && !ew.adds_first && ew.offset != 0) {
    task.doubt("the EW converter's offset is only proven with EW_CVT_TYPE 1");
  }
  for (const Field field :
       {dpu::EW_CFG::EW_MUL_PRELU, dpu::EW_CFG::EW_BINARY_EN, dpu::EW_CVT_SCALE_VALUE::EW_TRUNCATE,
        dpu::DATA_FORMAT::EW_TRUNCATE_NEG})
    expect_modelled(!task.on(field), field.name);
}

void decode_lut(Task& task, Dpu& unit) {
  Dpu::Elementwise& ew = unit.ew;
  ew.table_must_be_positive =
      ew.operation == Dpu::Operation::kMax && !ew.from_memory && !ew.converts && ew.constant == 0;
  if (ew.table_must_be_positive) ew.operation = Dpu::Operation::kNone;
  expect(ew.operation == Dpu::Operation::kNone && !ew.relu.enabled,
         "the order of the LUT and an EW operation or ReLU in one task is unknown");
  expect(task.lut().loaded.all(), "erratum C7: the LUT is used, but this job has loaded ",
         task.lut().loaded.count(), " of its ", task.lut().loaded.size(), " entries");
  expect_modelled(task.whole(dpu::LUT_CFG::LUT_ROAD_SEL) == 0x68 &&
                      task[dpu::LUT_INFO::LUT_LE_INDEX_SELECT] == kLutStepBits &&
                      task[dpu::LUT_INFO::LUT_LO_INDEX_SELECT] == kLutStepBits &&
                      task.signed_value(dpu::LUT_LE_START::LUT_LE_START) == -kLutRange &&
                      task[dpu::LUT_LE_END::LUT_LE_END] == 0 &&
                      task[dpu::LUT_LO_START::LUT_LO_START] == 0 &&
                      task[dpu::LUT_LO_END::LUT_LO_END] == kLutRange,
                  "a LUT that is not linear over -16384..16384");
  unit.below = {task.signed_value(dpu::LUT_LE_SLOPE_SCALE::LUT_LE_SLOPE_UFLOW_SCALE),
                static_cast<int>(task[dpu::LUT_LE_SLOPE_SHIFT::LUT_LE_SLOPE_UFLOW_SHIFT])};
  unit.above = {task.signed_value(dpu::LUT_LO_SLOPE_SCALE::LUT_LO_SLOPE_OFLOW_SCALE),
                static_cast<int>(task[dpu::LUT_LO_SLOPE_SHIFT::LUT_LO_SLOPE_OFLOW_SHIFT])};
}

void decode_ew(Task& task, Dpu& unit) {
  if (task.on(dpu::EW_CFG::EW_BYPASS)) return;
  unit.ew.operation = decode_operation(task, unit);
  if (unit.ew.operation != Dpu::Operation::kNone) decode_operand(task, unit);
  unit.ew.relu = {!task.on(dpu::EW_CFG::EW_RELU_BYPASS), task.on(dpu::EW_CFG::EW_RELUX_EN),
                  task.whole(dpu::EW_RELUX_CMP_VALUE::EW_RELUX_CMP_DAT)};
  unit.ew.looks_up = !task.on(dpu::EW_CFG::EW_LUT_BYPASS);
  if (unit.ew.looks_up) decode_lut(task, unit);
}

void decode_output_converter(Task& task, Dpu& unit) {
  const int64_t shift = task[dpu::OUT_CVT_SHIFT::OUT_CVT_SHIFT];
  expect_modelled(shift < 64, "an output shift of 64 or more");
  Dpu::Converter& out = unit.out;
  out = {.adds_first = task.on(dpu::OUT_CVT_SHIFT::CVT_TYPE),
         .ties_away = task.on(dpu::OUT_CVT_SHIFT::CVT_ROUND) || task.options().ties_always_away,
         .scale = task.signed_value(dpu::OUT_CVT_SCALE::OUT_CVT_SCALE),
         .offset = task.signed_value(dpu::OUT_CVT_OFFSET::OUT_CVT_OFFSET),
         .shift = static_cast<int>(shift),
         .minus_exponent = static_cast<int>(task[dpu::OUT_CVT_SHIFT::MINUS_EXP])};
  expect(out.scale != INT16_MIN, "erratum W5: OUT_CVT_SCALE is signed, so 0x8000 is negative");
  if (unit.precision == kInt8) {
    expect_modelled(out.minus_exponent == 0, "MINUS_EXP on integers");
    return;
  }
  const bool is_neutral = out.offset == 0 && out.minus_exponent == 0;
  expect_modelled(
      out.scale == 1 && out.shift == 0 && (is_neutral || (unit.ew.looks_up && out.adds_first)),
      "this scaling of fp16 output");
}

}  // namespace

void check_negative_look_up(Task& task, const Dpu& unit) {
  if (!unit.ew.table_must_be_positive) return;
  const char* reason = "a LUT result is negative, and whether EW's max with 0 follows is unknown";
  // Tables without a negative entry have run on boards, with a slope that ends below 0.
  expect(std::ranges::min(task.lut().entries) >= 0, reason);
  task.doubt(reason);
}

void decode_stages(Task& task, Dpu& unit, bool has_readers) {
  decode_bs(task, unit, has_readers);
  decode_bn(task, unit, has_readers);
  decode_ew(task, unit);
  decode_output_converter(task, unit);
}

}  // namespace knap::rk3588::sim
