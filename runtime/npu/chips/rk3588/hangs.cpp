// Tasks that stay inside their memory, but that the chip would never finish.
#include "runtime/npu/chips/rk3588/chip.h"
#include "runtime/npu/chips/rk3588/pooling_limits.h"
#include "runtime/npu/chips/rk3588/task_registers.h"

namespace knap::rk3588 {
namespace {

bool pools_along_axis(int64_t window, int64_t stride, int64_t padding) {
  return stride <= window && padding < window;
}

bool pooling_ends(const TaskRegisters& task) {
  using namespace ppu::POOLING_KERNEL_CFG;
  using namespace ppu::POOLING_PADDING_CFG;
  const int64_t height = task[KERNEL_HEIGHT] + 1;
  const int64_t row_stride = task[KERNEL_STRIDE_HEIGHT] + 1;
  return task[ppu::DATA_CUBE_OUT_WIDTH::CUBE_OUT_WIDTH] < max_pooled_width(height, row_stride) &&
         pools_along_axis(height, row_stride, std::max(task[PAD_TOP], task[PAD_BOTTOM])) &&
         pools_along_axis(task[KERNEL_WIDTH] + 1, task[KERNEL_STRIDE_WIDTH] + 1,
                          std::max(task[PAD_LEFT], task[PAD_RIGHT]));
}

}  // namespace

bool would_hang(const fb::NpuCodeT& code) {
  std::span<const uint64_t> rest = code.words;
  for (const fb::NpuTask& task : code.tasks) {
    const auto words = rest.first(task.words());
    rest = rest.subspan(task.words());
    if (task.blocks() != npu::kPoolingBlocks) continue;
    const std::vector<const fb::Relocation*> unrelocated(words.size());
    if (!pooling_ends({task.blocks(), words, unrelocated})) return true;
  }
  return false;
}

}  // namespace knap::rk3588
