// The registers of a convolution's tile.
#include <cstring>

#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/chips/rk3588/encode_dpu.h"

namespace knap::rk3588 {
namespace {

using rockchip::ConvPass;
using rockchip::ConvProblem;
using rockchip::ConvTile;

constexpr int kDepthwiseMode = 3;
constexpr int64_t kOperandBytes = 8;  // for each INT8 channel

void set_window(TaskWriter& task, const ConvPass& pass, const ConvTile& tile) {
  using namespace cna;
  const auto& [y, x] = std::pair(pass.problem.y, pass.problem.x);
  task.set(CONV_CON2::FEATURE_GRAINS,
           pass.problem.depthwise ? 51 + y.stride : tile.y.in_count + y.kernel + tile.y.pad_before);
  task.set(CONV_CON3::CONV_X_STRIDE, x.stride);
  task.set(CONV_CON3::CONV_Y_STRIDE, y.stride);
  task.set(CONV_CON3::ATROUS_X_DILATION, x.dilation - 1);
  task.set(CONV_CON3::ATROUS_Y_DILATION, y.dilation - 1);
  task.set(PAD_CON0::PAD_LEFT, tile.x.pad_before);
  task.set(PAD_CON0::PAD_TOP, tile.y.pad_before);
  // Depthwise layers take some channels' padding from the second byte.
  task.set(PAD_CON1::PAD_VALUE,
           int64_t{pass.pad_bits} * (pass.problem.type == Type::I8 ? 0x01010101 : 0x00010001));
  task.set(DATA_SIZE2::DATAOUT_WIDTH, tile.x.out_count);
  task.set(DATA_SIZE3::DATAOUT_ATOMICS, tile.x.out_count * tile.y.out_count);
  task.set(core::DATAOUT_SIZE_0::DATAOUT_WIDTH, tile.x.out_count - 1);
  task.set(core::DATAOUT_SIZE_0::DATAOUT_HEIGHT, tile.y.out_count - 1);
  task.set(core::DATAOUT_SIZE_1::DATAOUT_CHANNEL, tile.kernels - 1);
}

void set_input(TaskWriter& task, const ConvPass& pass, const ConvTile& tile) {
  using namespace cna;
  const ConvProblem& problem = pass.problem;
  const int64_t width = problem.in_row_atoms;
  const int64_t surface = problem.in_surface_atoms;
  const int64_t first_surface = problem.depthwise ? tile.first_kernel / lanes_of(problem.type) : 0;
  task.point(FEATURE_DATA_ADDR::FEATURE_BASE_ADDR,
             pass.input + kAtomBytes * (first_surface * surface + tile.y.in_first * width +
                                        tile.x.in_first));
  const bool whole_rows = tile.x.in_count == width;
  task.set(CONV_CON1::GROUP_LINE_OFF, whole_rows ? 0 : 1);
  task.set(DMA_CON1::LINE_STRIDE, whole_rows ? 4 * width : width);
  task.set_signed(DMA_CON2::SURF_STRIDE, surface - (whole_rows ? 4 * width : tile.x.in_count));
  task.set(DMA_CON0::DATA_BURST_LEN, 15);
  task.set(DMA_CON0::WEIGHT_BURST_LEN, 15);
  for (const Field& field : {DATA_SIZE0::DATAIN_WIDTH, FC_DATA_SIZE0::DMA_WIDTH})
    task.set(field, tile.x.in_count);
  for (const Field& field : {DATA_SIZE0::DATAIN_HEIGHT, FC_DATA_SIZE0::DMA_HEIGHT})
    task.set(field, tile.y.in_count);
  for (const Field& field : {DATA_SIZE1::DATAIN_CHANNEL, FC_DATA_SIZE1::DMA_CHANNEL})
    task.set(field, tile.in_channels);
  task.set(DATA_SIZE1::DATAIN_CHANNEL_REAL,
           ((problem.depthwise ? tile.kernels : problem.in_channels) - 1) % 64);
  task.set(CBUF_CON0::DATA_BANK, tile.data_banks);
  task.set(CBUF_CON1::DATA_ENTRIES, tile.row_entries);
  // The input converter is bypassed.
  for (const Field& field :
       {CVT_CON0::CVT_BYPASS, CVT_CON0::CVT_TYPE, CVT_CON0::DATA_SIGN, CVT_CON1::CVT_SCALE0,
        CVT_CON2::CVT_SCALE1, CVT_CON3::CVT_SCALE2, CVT_CON4::CVT_SCALE3}) {
    task.set(field, 1);
  }
}

void set_weights(TaskWriter& task, const ConvPass& pass, const ConvTile& tile) {
  using namespace cna;
  const ConvProblem& problem = pass.problem;
  const int64_t bytes = tile.kernels * problem.kernel_bytes;
  task.point(DCOMP_ADDR0::DECOMPRESS_ADDR0,
             pass.weights + tile.first_kernel * problem.kernel_bytes);
  task.set(WEIGHT_SIZE0::WEIGHT_BYTES, bytes);
  // A depthwise layer counts as one kernel over all its channels.
  task.set(WEIGHT_SIZE1::WEIGHT_BYTES_PER_KERNEL, problem.depthwise ? bytes : problem.kernel_bytes);
  task.set(WEIGHT_SIZE2::WEIGHT_KERNELS, problem.depthwise ? 1 : tile.kernels);
  task.set(WEIGHT_SIZE2::WEIGHT_WIDTH, problem.x.kernel);
  task.set(WEIGHT_SIZE2::WEIGHT_HEIGHT, problem.y.kernel);
  task.set(CBUF_CON0::WEIGHT_BANK, tile.weight_banks);
  if (!problem.depthwise) return;
  for (const Field& field : {CONV_CON1::CONV_MODE, dpu::FEATURE_MODE_CFG::CONV_MODE,
                             dpu_rdma::FEATURE_MODE_CFG::CONV_MODE})
    task.set(field, kDepthwiseMode);
  task.set(core::MISC_CFG::DW_EN, 1);
}

void set_precision(TaskWriter& task, const ConvPass& pass, const ConvTile& tile) {
  const bool int8 = pass.problem.type == Type::I8;
  task.set(dpu::BS_CFG::BS_ALU_SRC, 1);
  task.set(dpu_rdma::BRDMA_CFG::BRDMA_DATA_USE, int8 ? 7 : 1);
  task.point(dpu_rdma::BS_BASE_ADDR::BS_BASE_ADDR,
             pass.operands + tile.first_kernel * (int8 ? kOperandBytes : 4));
  if (int8 || pass.problem.depthwise) {
    task.set(core::MISC_CFG::QD_EN, 1);
    task.set(dpu::BS_OW_CFG::OD_BYPASS, 0);
  }
  if (int8) {
    task.set(dpu::BS_OW_CFG::OW_SRC, 1);
    task.set(dpu::BS_MUL_CFG::BS_MUL_SRC, 1);
    return;
  }
  for (const Field& field : {cna::CONV_CON1::IN_PRECISION, cna::CONV_CON1::PROC_PRECISION,
                             core::MISC_CFG::PROC_PRECISION})
    task.set(field, kFp16Code);
  set_fp16(task);
}

// Two surfaces leave at a time: one reader fetches the residual's even ones, another the odd.
void set_residual(TaskWriter& task, const ConvPass& pass, const ConvTile& tile, Address even) {
  const int64_t surface_atoms = pass.out_surface_atoms;
  point_at_operand(task, even + kAtomBytes * surface_atoms, surface_atoms);
  task.point(dpu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR, even);
  task.set(dpu_rdma::FEATURE_MODE_CFG::MRDMA_DISABLE, 0);
  task.set(dpu_rdma::FEATURE_MODE_CFG::COMB_USE, 5);
  const int64_t notch = 2 * surface_atoms - tile.y.out_count * tile.x.out_count;
  task.set(dpu_rdma::SURF_NOTCH::SURF_NOTCH_ADDR, notch);
  task.set(dpu_rdma::EW_SURF_NOTCH::EW_SURF_NOTCH, notch);
}

}  // namespace

void encode_convolution(const ConvPass& pass, const ConvTile& tile, fb::NpuCodeT& code) {
  const ConvProblem& problem = pass.problem;
  const int64_t lanes = lanes_of(problem.type);
  const int64_t real =
      std::min(tile.kernels, round_up(pass.real_kernels - tile.first_kernel, lanes));
  const int64_t skipped =
      kAtomBytes * (tile.first_kernel / lanes * pass.out_surface_atoms +
                    tile.y.out_first * problem.out_row_atoms + tile.x.out_first);
  TaskWriter task = pass_through(
      npu::kConvolutionBlocks, {tile.x.out_count, tile.y.out_count, tile.kernels, real},
      {pass.output + skipped, problem.out_row_atoms, pass.out_surface_atoms,
       problem.depthwise ? chip().depthwise_group : chip().direct_group});
  set_window(task, pass, tile);
  set_input(task, pass, tile);
  set_weights(task, pass, tile);
  set_precision(task, pass, tile);
  rockchip::Stages stages = pass.stages;
  if (stages.leak && stages.leak->slopes) stages.leak->slopes->offset += 2 * tile.first_kernel;
  set_stages(task, problem.type, stages);
  if (pass.stages.combination)
    set_residual(task, pass, tile, pass.stages.combination->tensor + skipped);
  task.append_to(code);
}

std::vector<uint8_t> int8_operands(const npu::OperandValues& values) {
  const auto& [bias, multipliers] = std::pair(values.bias, values.multipliers);
  // Eight biases, eight weight zero points, eight multipliers.
  std::vector<uint8_t> blocks(values.kernels * kOperandBytes);
  for (size_t kernel = 0; kernel < bias.size(); ++kernel) {
    uint8_t* block = &blocks[kernel / 8 * 64];
    std::memcpy(block + kernel % 8 * 4, &bias[kernel], 4);
    std::memcpy(block + 48 + kernel % 8 * 2, &multipliers[kernel], 2);
  }
  return blocks;
}

}  // namespace knap::rk3588
