#include "targets/rockchip/chips/rk3588/encode_dpu.h"

#include <bit>

#include "runtime/core/half.h"
#include "targets/rockchip/chips/rk3588/chip.h"

namespace knap::rk3588 {
namespace {

using rockchip::Stages;

constexpr int kAdd = 2;
constexpr int kLongestBurst = 15;
constexpr int kUnit = 16384;
constexpr int kUnitShift = 14;

void enable_bs(TaskWriter& task, const Stages::Scaling& scaling) {
  using namespace dpu;
  task.set({BS_CFG::BS_BYPASS, BS_CFG::BS_ALU_BYPASS}, 0);
  task.set(BS_CFG::BS_ALU_ALGO, kAdd);
  task.set_signed(BS_ALU_CFG::BS_ALU_OPERAND, scaling.offset);
  task.set(BS_CFG::BS_MUL_BYPASS, scaling.factor ? 0 : 1);
  task.set_signed(BS_MUL_CFG::BS_MUL_OPERAND, scaling.factor.value_or(0));
  // Negative products have a shift of their own.
  task.set({BS_MUL_CFG::BS_MUL_SHIFT_VALUE, DATA_FORMAT::BS_MUL_SHIFT_VALUE_NEG}, scaling.shift);
}

int algorithm_of(fb::BinaryKind kind) {
  constexpr int kMax = 0, kMin = 1, kSubtract = 4;
  if (kind == fb::BinaryKind::Add) return kAdd;
  if (kind == fb::BinaryKind::Sub) return kSubtract;
  return kind == fb::BinaryKind::Max ? kMax : kMin;
}

void enable_ew(TaskWriter& task, Type type, const Stages::Combination& combination) {
  using namespace dpu;
  task.set({EW_CFG::EW_BYPASS, EW_CFG::EW_OP_BYPASS, dpu_rdma::ERDMA_CFG::ERDMA_DISABLE}, 0);
  // An operand from memory.
  task.set({EW_CFG::EW_OP_SRC, EW_CFG::EW_DATA_MODE}, 1);
  task.set(dpu_rdma::ERDMA_CFG::ERDMA_DATA_MODE, combination.by_channel ? 0 : 1);
  task.set({EW_CFG::EDATA_SIZE, dpu_rdma::ERDMA_CFG::ERDMA_DATA_SIZE}, element_bytes(type));
  const bool multiplies = combination.kind == fb::BinaryKind::Mul;
  multiplies ? task.set(EW_CFG::EW_OP_TYPE, 1)
             : task.set(EW_CFG::EW_ALU_ALGO, algorithm_of(combination.kind));
  // Erratum H12: with its converter, an FP16 multiply hangs.
  task.set(EW_CFG::EW_OP_CVT_BYPASS, type == Type::F16 && multiplies ? 1 : 0);
  if (combination.relu) {
    task.set(EW_CFG::EW_RELU_BYPASS, 0);
    task.set(EW_CFG::EW_RELUX_EN, combination.relu->limit_bits ? 1 : 0);
    task.set(EW_RELUX_CMP_VALUE::EW_RELUX_CMP_DAT, combination.relu->limit_bits.value_or(0));
  }
  if (type == Type::F16) return;
  // As the integer maximum and minimum have been run.
  task.set(EW_CFG::EW_EQUAL_EN, combination.kind >= fb::BinaryKind::Min ? 1 : 0);
  task.set(EW_CFG::EW_CVT_TYPE, 1);  // offset before it is scaled
  task.set_signed(EW_CVT_OFFSET_VALUE::EW_OP_CVT_OFFSET, -combination.zero);
  task.set_signed(EW_CVT_SCALE_VALUE::EW_OP_CVT_SCALE, combination.gain);
}

void enable_leak(TaskWriter& task, const Stages::Leak& leak) {
  using namespace dpu;
  constexpr int kFactorsAlone = 4;
  task.set({BN_CFG::BN_BYPASS, BN_CFG::BN_MUL_BYPASS}, 0);
  task.set(BN_CFG::BN_MUL_PRELU, 1);
  task.set(BN_MUL_CFG::BN_MUL_OPERAND, float_to_half(leak.slope));
  if (!leak.slopes) return;
  task.set(BN_MUL_CFG::BN_MUL_SRC, 1);
  task.set(dpu_rdma::NRDMA_CFG::NRDMA_DATA_USE, kFactorsAlone);
  task.point(dpu_rdma::BN_BASE_ADDR::BN_BASE_ADDR, *leak.slopes);
}

void enable_relu(TaskWriter& task, std::optional<uint32_t> limit_bits) {
  using namespace dpu;
  task.set({BN_CFG::BN_BYPASS, BN_CFG::BN_RELU_BYPASS}, 0);
  task.set(BN_CFG::BN_RELUX_EN, limit_bits ? 1 : 0);
  task.set(BN_RELUX_CMP_VALUE::BN_RELUX_CMP_DAT, limit_bits.value_or(0));
}

// BN multiplies by `factor` on the way in.
void enable_lut(TaskWriter& task, int64_t factor, int64_t slope, int slope_shift) {
  using namespace dpu;
  task.set({BN_CFG::BN_BYPASS, BN_CFG::BN_ALU_BYPASS, BN_CFG::BN_MUL_BYPASS, EW_CFG::EW_BYPASS,
            EW_CFG::EW_LUT_BYPASS},
           0);
  task.set(BN_CFG::BN_ALU_ALGO, kAdd);
  task.set(BN_MUL_CFG::BN_MUL_OPERAND, factor);
  task.set(LUT_CFG::LUT_LO_LE_MUX, 2);
  task.set({LUT_CFG::LUT_OFLOW_PRIORITY, LUT_CFG::LUT_HYBRID_PRIORITY}, 1);
  task.set({LUT_INFO::LUT_LE_INDEX_SELECT, LUT_INFO::LUT_LO_INDEX_SELECT}, 5);
  task.set_signed(LUT_LE_START::LUT_LE_START, -kUnit);
  task.set(LUT_LO_END::LUT_LO_END, kUnit);
  task.set_signed(LUT_LO_SLOPE_SCALE::LUT_LO_SLOPE_OFLOW_SCALE, slope);
  task.set(LUT_LO_SLOPE_SHIFT::LUT_LO_SLOPE_OFLOW_SHIFT, slope == 0 ? 0 : slope_shift);
}

// The product is exact and lands on a table entry, so no unknown rounding comes into play.
void enable_table(TaskWriter& task, const Stages::Table& table) {
  enable_lut(task, kUnit, int64_t{table.slope} * kUnit / 2, kUnitShift - 1);
  task.set({dpu::BN_MUL_CFG::BN_MUL_SHIFT_VALUE, dpu::DATA_FORMAT::BN_MUL_SHIFT_VALUE_NEG},
           kUnitShift - std::countr_zero(static_cast<unsigned>(table.gain)));
}

void enable_table(TaskWriter& task, const Stages::HalfTable& table) {
  enable_lut(task, float_to_half(table.gain), table.slope, table.slope_shift);
  task.set(dpu::BN_ALU_CFG::BN_ALU_OPERAND, std::bit_cast<uint32_t>(-0.F));
  task.set(dpu::OUT_CVT_SHIFT::MINUS_EXP, table.exponent);
  task.set(dpu::OUT_CVT_SHIFT::CVT_TYPE, 1);
}

void convert_output(TaskWriter& task, const fb::NpuScale& scale) {
  using namespace dpu;
  task.set_signed(OUT_CVT_SCALE::OUT_CVT_SCALE, scale.scale());
  task.set(OUT_CVT_SHIFT::OUT_CVT_SHIFT, scale.shift());
  // The two reports of the tie rule agree only with this bit set: away from zero.
  task.set(OUT_CVT_SHIFT::CVT_ROUND, 1);
  task.set_signed(OUT_CVT_OFFSET::OUT_CVT_OFFSET, scale.zero());
}

}  // namespace

TaskWriter pass_through(npu::Blocks blocks, const Cube& cube, const Destination& to) {
  using namespace dpu;
  TaskWriter task(blocks);
  task.set({FEATURE_MODE_CFG::BURST_LEN, dpu_rdma::FEATURE_MODE_CFG::BURST_LEN}, kLongestBurst);
  task.set(FEATURE_MODE_CFG::OUTPUT_MODE, 2);  // to memory
  task.set({DATA_CUBE_WIDTH::WIDTH, WDMA_SIZE_1::WIDTH_WDMA, dpu_rdma::DATA_CUBE_WIDTH::WIDTH},
           cube.width - 1);
  task.set({DATA_CUBE_HEIGHT::HEIGHT, WDMA_SIZE_1::HEIGHT_WDMA, dpu_rdma::DATA_CUBE_HEIGHT::HEIGHT},
           cube.height - 1);
  task.set(
      {DATA_CUBE_CHANNEL::CHANNEL, WDMA_SIZE_0::CHANNEL_WDMA, dpu_rdma::DATA_CUBE_CHANNEL::CHANNEL},
      cube.channels - 1);
  task.set(DATA_CUBE_CHANNEL::ORIG_CHANNEL, cube.real_channels - 1);

  task.point(DST_BASE_ADDR::DST_BASE_ADDR, to.address);
  task.set(DST_SURF_STRIDE::DST_SURF_STRIDE, to.surface_atoms);
  task.set(SURFACE_ADD::SURF_ADD, to.surface_atoms * to.group_surfaces);
  task.set({BS_OW_CFG::SIZE_E_0, BS_OW_CFG::SIZE_E_1, BS_OW_CFG::SIZE_E_2}, to.group_surfaces - 1);
  task.set({DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_0, DATA_CUBE_NOTCH_ADDR::NOTCH_ADDR_1},
           cube.height > 1 ? to.row_atoms - cube.width : 0);

  task.set({BS_OW_CFG::OD_BYPASS, BS_CFG::BS_BYPASS, BS_CFG::BS_ALU_BYPASS, BS_CFG::BS_MUL_BYPASS,
            BS_CFG::BS_RELU_BYPASS, BN_CFG::BN_BYPASS, BN_CFG::BN_ALU_BYPASS, BN_CFG::BN_MUL_BYPASS,
            BN_CFG::BN_RELU_BYPASS, EW_CFG::EW_BYPASS, EW_CFG::EW_OP_BYPASS, EW_CFG::EW_LUT_BYPASS,
            EW_CFG::EW_OP_CVT_BYPASS, EW_CFG::EW_RELU_BYPASS, dpu_rdma::ERDMA_CFG::ERDMA_DISABLE},
           1);
  task.set({EW_CVT_SCALE_VALUE::EW_OP_CVT_SCALE, OUT_CVT_SCALE::OUT_CVT_SCALE}, 1);
  task.set({dpu_rdma::WEIGHT::M_WEIGHT, dpu_rdma::WEIGHT::B_WEIGHT, dpu_rdma::WEIGHT::N_WEIGHT,
            dpu_rdma::WEIGHT::E_WEIGHT},
           1);
  if (blocks == npu::kDpuBlocks) {
    task.set({FEATURE_MODE_CFG::FLYING_MODE, dpu_rdma::FEATURE_MODE_CFG::FLYING_MODE}, 1);
  } else {
    task.set(dpu_rdma::FEATURE_MODE_CFG::MRDMA_DISABLE, 1);
  }
  return task;
}

void set_stages(TaskWriter& task, Type type, const Stages& stages) {
  if (stages.scaling) enable_bs(task, *stages.scaling);
  if (stages.relu) enable_relu(task, stages.relu->limit_bits);
  if (stages.leak) enable_leak(task, *stages.leak);
  if (stages.table) enable_table(task, *stages.table);
  if (stages.half_table) enable_table(task, *stages.half_table);
  if (stages.combination) enable_ew(task, type, *stages.combination);
  if (stages.output) convert_output(task, *stages.output);
}

void point_at_operand(TaskWriter& task, Address operand, int64_t surface_atoms) {
  task.point(dpu_rdma::EW_BASE_ADDR::EW_BASE_ADDR, operand);
  task.set(dpu_rdma::EW_SURF_STRIDE::EW_SURF_STRIDE, surface_atoms);
}

void set_fp16(TaskWriter& task) {
  task.set({dpu::DATA_FORMAT::IN_PRECISION, dpu::DATA_FORMAT::PROC_PRECISION,
            dpu::DATA_FORMAT::OUT_PRECISION, dpu_rdma::FEATURE_MODE_CFG::IN_PRECISION,
            dpu_rdma::FEATURE_MODE_CFG::PROC_PRECISION},
           kFp16Code);
  task.set(dpu::OUT_CVT_SCALE::FP32TOFP16_EN, 1);
}

void encode_elements(const rockchip::ElementTask& elements, fb::NpuCodeT& code) {
  const int64_t surface_atoms = elements.surface_atoms;
  const int64_t skipped = surface_atoms - elements.width * elements.height;
  TaskWriter task = pass_through(
      npu::kDpuBlocks, {elements.width, elements.height, elements.channels, elements.channels},
      {elements.output, elements.width, surface_atoms, 1});
  task.point(dpu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR, elements.input);
  task.set(dpu_rdma::SURF_NOTCH::SURF_NOTCH_ADDR, skipped);
  if (elements.type == Type::F16) {
    set_fp16(task);
    task.set(dpu_rdma::FEATURE_MODE_CFG::MRDMA_FP16TOFP32_EN, 1);
  }
  set_stages(task, elements.type, elements.stages);
  if (const auto& second = elements.stages.combination) {
    point_at_operand(task, second->tensor, second->by_channel ? 1 : surface_atoms);
    task.set(dpu_rdma::EW_SURF_NOTCH::EW_SURF_NOTCH, second->by_channel ? 0 : skipped);
  }
  task.append_to(code);
}

}  // namespace knap::rk3588
