#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/chips/rk3588/encode_dpu.h"

namespace knap::rk3588 {

void encode_pool(const rockchip::PoolTask& pool, fb::NpuCodeT& code) {
  const auto& [type, y, x, rows, columns, first_surface, surfaces, in_pitch, out_pitch] = pool;
  using namespace ppu;
  constexpr int kLowestByte = 0x7ff80, kLowestHalf = 0xfc00;  // the byte in 19 bits
  TaskWriter task(npu::kPoolingBlocks);
  for (const Field& field :
       {DATA_CUBE_IN_WIDTH::CUBE_IN_WIDTH, ppu_rdma::CUBE_IN_WIDTH::CUBE_IN_WIDTH})
    task.set(field, columns.in_count - 1);
  for (const Field& field :
       {DATA_CUBE_IN_HEIGHT::CUBE_IN_HEIGHT, ppu_rdma::CUBE_IN_HEIGHT::CUBE_IN_HEIGHT})
    task.set(field, rows.in_count - 1);
  for (const Field& field :
       {DATA_CUBE_IN_CHANNEL::CUBE_IN_CHANNEL, DATA_CUBE_OUT_CHANNEL::CUBE_OUT_CHANNEL,
        ppu_rdma::CUBE_IN_CHANNEL::CUBE_IN_CHANNEL}) {
    task.set(field, surfaces * lanes_of(type) - 1);
  }
  task.set(DATA_CUBE_OUT_WIDTH::CUBE_OUT_WIDTH, columns.out_count - 1);
  task.set(DATA_CUBE_OUT_HEIGHT::CUBE_OUT_HEIGHT, rows.out_count - 1);
  task.set(OPERATION_MODE_CFG::POOLING_METHOD, 1);  // maximum
  task.set(OPERATION_MODE_CFG::FLYING_MODE, 1);     // from memory
  task.set(OPERATION_MODE_CFG::NOTCH_ADDR, rows.out_count > 1 ? x.out - columns.out_count : 0);
  task.set(POOLING_KERNEL_CFG::KERNEL_WIDTH, x.kernel - 1);
  task.set(POOLING_KERNEL_CFG::KERNEL_HEIGHT, y.kernel - 1);
  task.set(POOLING_KERNEL_CFG::KERNEL_STRIDE_WIDTH, x.stride - 1);
  task.set(POOLING_KERNEL_CFG::KERNEL_STRIDE_HEIGHT, y.stride - 1);
  task.set(POOLING_PADDING_CFG::PAD_LEFT, columns.pad_before);
  task.set(POOLING_PADDING_CFG::PAD_RIGHT, columns.pad_after);
  task.set(POOLING_PADDING_CFG::PAD_TOP, rows.pad_before);
  task.set(POOLING_PADDING_CFG::PAD_BOTTOM, rows.pad_after);
  task.set(PADDING_VALUE_1_CFG::PAD_VALUE_0, type == Type::I8 ? kLowestByte : kLowestHalf);
  task.set(DATA_FORMAT::PROC_PRECISION, type == Type::I8 ? 0 : kFp16Code);
  task.point(
      DST_BASE_ADDR::DST_BASE_ADDR,
      {fb::NpuBase::Output, 0,
       kAtomBytes * (first_surface * out_pitch + rows.out_first * x.out + columns.out_first)});
  task.set(DST_SURF_STRIDE::DST_SURF_STRIDE, out_pitch);
  task.set(DATA_FORMAT::INDEX_ADD, out_pitch);
  task.set(MISC_CTRL::BURST_LEN, 3);
  task.point(ppu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR,
             {fb::NpuBase::Input, 0,
              kAtomBytes * (first_surface * in_pitch + rows.in_first * x.in + columns.in_first)});
  task.set(ppu_rdma::SRC_LINE_STRIDE::SRC_LINE_STRIDE, x.in);
  task.set(ppu_rdma::SRC_SURF_STRIDE::SRC_SURF_STRIDE, in_pitch);
  task.set(ppu_rdma::DATA_FORMAT::IN_PRECISION, element_bytes(type));
  task.append_to(code);
}

}  // namespace knap::rk3588
