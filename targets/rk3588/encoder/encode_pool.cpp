#include "runtime/npu/pooling_limits.h"
#include "targets/rk3588/encoder/cost_model.h"
#include "targets/rk3588/encoder/encode.h"
#include "targets/rk3588/encoder/task.h"

namespace knap::rk3588 {
namespace {

using namespace npu;

constexpr int64_t kMaxKernel = 8;

Task pool_task(const Axis& y, const Axis& x, const Span& rows, const Span& columns,
               int64_t first_surface, int64_t surfaces) {
  using namespace ppu;
  Task task(kPoolingBlocks);
  for (const Field& field :
       {DATA_CUBE_IN_WIDTH::CUBE_IN_WIDTH, ppu_rdma::CUBE_IN_WIDTH::CUBE_IN_WIDTH})
    task.set(field, columns.in_count - 1);
  for (const Field& field :
       {DATA_CUBE_IN_HEIGHT::CUBE_IN_HEIGHT, ppu_rdma::CUBE_IN_HEIGHT::CUBE_IN_HEIGHT})
    task.set(field, rows.in_count - 1);
  for (const Field& field :
       {DATA_CUBE_IN_CHANNEL::CUBE_IN_CHANNEL, DATA_CUBE_OUT_CHANNEL::CUBE_OUT_CHANNEL,
        ppu_rdma::CUBE_IN_CHANNEL::CUBE_IN_CHANNEL}) {
    task.set(field, surfaces * kLanes - 1);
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
  task.set(PADDING_VALUE_1_CFG::PAD_VALUE_0, 0x7ff80);  // -128 in 19 bits
  task.point(DST_BASE_ADDR::DST_BASE_ADDR,
             {fb::NpuBase::Output, 0,
              kAtomBytes * ((first_surface * y.out + rows.out_first) * x.out + columns.out_first)});
  task.set(DST_SURF_STRIDE::DST_SURF_STRIDE, y.out * x.out);
  task.set(DATA_FORMAT::INDEX_ADD, y.out * x.out);
  task.set(MISC_CTRL::BURST_LEN, 3);
  task.point(ppu_rdma::SRC_BASE_ADDR::SRC_BASE_ADDR,
             {fb::NpuBase::Input, 0,
              kAtomBytes * ((first_surface * y.in + rows.in_first) * x.in + columns.in_first)});
  task.set(ppu_rdma::SRC_LINE_STRIDE::SRC_LINE_STRIDE, x.in);
  task.set(ppu_rdma::SRC_SURF_STRIDE::SRC_SURF_STRIDE, y.in * x.in);
  task.set(ppu_rdma::DATA_FORMAT::IN_PRECISION, 1);  // bytes
  return task;
}

}  // namespace

void encode_pool(const Layer& layer, fb::NpuCodeT& code) {
  const fb::PoolT& op = *layer.op.AsPool();
  need(op.kind == fb::PoolKind::Max,
       "the NPU's average cannot rescale, and its rounding is known only for small windows");
  need(std::ranges::max(op.kernel) <= kMaxKernel && std::ranges::max(op.dilations) == 1,
       "the NPU pools windows up to 8x8, without dilation");
  need(!layer.proven_only || std::ranges::max(op.kernel) <= 3,
       "INT8 pooling above 3x3 is not proven on silicon");
  const auto axis = [&](int i) {
    const Axis result{
        layer.in[0].shape[i + 2], op.output[i], op.kernel[i], op.strides[i], 1, op.pads[i]};
    need(result.pad < result.kernel && (result.out - 1) * result.stride - result.pad < result.in,
         "one of its windows lies wholly in the padding");
    need(pools_along_axis(result.kernel, result.stride, result.pad),
         "a pooling stride above the window hangs the NPU");
    return result;
  };
  const Axis y = axis(0);
  const Axis x = axis(1);
  const int64_t surfaces = layer.out.stored_shape().count(0, 2);
  for (int64_t first = 0; first < surfaces; first += kMaxSide / kLanes) {
    for (const Span& columns : cut_axis(x, kMaxSide, max_pooled_width(y.kernel, y.stride))) {
      for (const Span& rows :
           cut_axis(y, kMaxSide, x.out - columns.out_count > kMaxNotch ? 1 : kMaxSide)) {
        pool_task(y, x, rows, columns, first, std::min(surfaces - first, kMaxSide / kLanes))
            .append_to(code);
      }
    }
  }
  code.microseconds += cost::pooling(surfaces * y.out * x.out * y.kernel * x.kernel);
}

}  // namespace knap::rk3588
