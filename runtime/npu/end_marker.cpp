#include "runtime/npu/end_marker.h"

#include <cstring>

#include "runtime/npu/command_stream.h"
#include "runtime/npu/task_registers.h"

namespace knap::npu {
namespace {

// Offsets in the buffer, which starts with the command words.
constexpr uint32_t kSource = 1024, kCopy = 2048, kBufferBytes = 4096;

// A DPU-only copy of one atom.
uint32_t copy_register(uint16_t offset, uint32_t buffer) {
  switch (offset) {
    case dpu::S_POINTER::kOffset:
    case dpu_rdma::S_POINTER::kOffset:
      return kSwapRegisterSets;
    case dpu_rdma::SRC_BASE_ADDR::kOffset:
      return buffer + kSource;
    case dpu::DST_BASE_ADDR::kOffset:
      return buffer + kCopy;
    case dpu::DST_SURF_STRIDE::kOffset:
    case dpu::SURFACE_ADD::kOffset:
      return kAtomBytes;
    case dpu::DATA_CUBE_CHANNEL::kOffset:
      return (kAtomBytes - 1) << 16 | (kAtomBytes - 1);
    case dpu::WDMA_SIZE_0::kOffset:
    case dpu_rdma::DATA_CUBE_CHANNEL::kOffset:
      return kAtomBytes - 1;
    case dpu::FEATURE_MODE_CFG::kOffset:
      return 0x1e5;  // from memory to memory
    case dpu_rdma::FEATURE_MODE_CFG::kOffset:
      return 0x7801;
    case dpu::BS_CFG::kOffset:
    case dpu::BN_CFG::kOffset:
      return 0x53;  // bypassed, as are the next two
    case dpu::EW_CFG::kOffset:
      return 0x383;
    case dpu::BS_OW_CFG::kOffset:
      return 2;
    case dpu::EW_CVT_SCALE_VALUE::kOffset:
    case dpu::OUT_CVT_SCALE::kOffset:
    case dpu_rdma::ERDMA_CFG::kOffset:
      return 1;
    case dpu_rdma::WEIGHT::kOffset:
      return 0x01010101;
    default:
      return 0;
  }
}

}  // namespace

EndMarker::EndMarker(Device& device) : buffer_(device.allocate(kBufferBytes)) {
  fb::NpuCodeT code;
  for (const uint16_t offset : kRegisterOffsets) {
    if (starts_block_of(kDpuBlocks, offset))
      code.words.push_back(command_word(offset, copy_register(offset, buffer_->address())));
  }
  code.tasks.emplace_back(code.words.size(), kDpuBlocks);
  CommandStream stream;
  stream.add(code, [](const fb::Relocation&) { return 0U; });
  stream.end_job();
  stream.place(buffer_->bytes().data(), buffer_->address());
  task_ = stream.tasks().front();
}

void EndMarker::renew() {
  ++number_;
  std::memcpy(&buffer_->bytes()[kSource], &number_, sizeof number_);
}

bool EndMarker::reached() const {
  return std::memcmp(&buffer_->bytes()[kCopy], &number_, sizeof number_) == 0;
}

}  // namespace knap::npu
