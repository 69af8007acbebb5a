// A 1x1 convolution that leaves a small square of pixels as it is.
#include "runtime/npu/chips/rk3588/chip.h"
#include "runtime/npu/chips/rk3588/task_words.h"

namespace knap::rk3588 {

std::vector<uint64_t> marker_task(std::byte* memory, uint32_t address, uint32_t source,
                                  uint32_t copy) {
  constexpr uint32_t kSide = 8, kChannels = 32;
  constexpr uint32_t kSurfaceBytes = kSide * kSide * kAtomBytes;
  constexpr uint32_t kSize = kSide << 16 | kSide, kLastPixel = (kSide - 1) << 16 | (kSide - 1);
  constexpr uint32_t kBiases = kChannels * kChannels;
  static_assert(2 * kSurfaceBytes <= npu::kMarkerBytes);
  for (uint32_t channel = 0; channel < kChannels; ++channel)
    memory[channel * kChannels + channel] = std::byte{1};
  npu::RegisterValues values;
  values.set_whole(
      {{cna::CONV_CON2::kOffset, (kSide + 1) << 4},
       {cna::CONV_CON3::kOffset, 1 << 3 | 1},
       {cna::DATA_SIZE0::kOffset, kSize},
       {cna::DATA_SIZE1::kOffset, (kChannels - 1) << 16 | kChannels},
       {cna::DATA_SIZE2::kOffset, kSide},
       {cna::DATA_SIZE3::kOffset, kSide * kSide},
       {cna::WEIGHT_SIZE0::kOffset, kChannels * kChannels},
       {cna::WEIGHT_SIZE1::kOffset, kChannels},
       {cna::WEIGHT_SIZE2::kOffset, 1 << 24 | 1 << 16 | kChannels},
       {cna::CBUF_CON0::kOffset, 11 << 4 | 1},  // one bank for the pixels, the rest for weights
       {cna::CBUF_CON1::kOffset, kSide * kChannels / (4 * kAtomBytes)},
       {cna::CVT_CON0::kOffset, 0xb},
       {cna::CVT_CON1::kOffset, 0x10000},
       {cna::CVT_CON2::kOffset, 0x10000},
       {cna::CVT_CON3::kOffset, 0x10000},
       {cna::CVT_CON4::kOffset, 0x10000},
       {cna::FEATURE_DATA_ADDR::kOffset, source},
       {cna::DMA_CON0::kOffset, 0x000f000f},
       {cna::DMA_CON1::kOffset, 4 * kSide},
       {cna::DMA_CON2::kOffset, kSide * (kSide - 4)},
       {cna::FC_DATA_SIZE0::kOffset, kSize},
       {cna::FC_DATA_SIZE1::kOffset, kChannels},
       {cna::DCOMP_ADDR0::kOffset, address},
       {core::MISC_CFG::kOffset, 1},
       {core::DATAOUT_SIZE_0::kOffset, kLastPixel},
       {core::DATAOUT_SIZE_1::kOffset, kChannels - 1},
       {dpu::FEATURE_MODE_CFG::kOffset, 0x1e4},
       {dpu::DST_BASE_ADDR::kOffset, copy},
       {dpu::DST_SURF_STRIDE::kOffset, kSurfaceBytes},
       {dpu::DATA_CUBE_WIDTH::kOffset, kSide - 1},
       {dpu::DATA_CUBE_HEIGHT::kOffset, kSide - 1},
       {dpu::DATA_CUBE_CHANNEL::kOffset, (kChannels - 1) << 16 | (kChannels - 1)},
       {dpu::BS_CFG::kOffset, 0x20150},  // adds the biases, which are zero
       {dpu::BS_OW_CFG::kOffset, 0x124},
       {dpu::WDMA_SIZE_0::kOffset, kChannels - 1},
       {dpu::WDMA_SIZE_1::kOffset, kLastPixel},
       {dpu::BN_CFG::kOffset, 0x53},  // bypassed, as is the next
       {dpu::EW_CFG::kOffset, 0x383},
       {dpu::EW_CVT_SCALE_VALUE::kOffset, 1},
       {dpu::OUT_CVT_SCALE::kOffset, 1},
       {dpu::SURFACE_ADD::kOffset, 2 * kSurfaceBytes},
       {dpu_rdma::DATA_CUBE_WIDTH::kOffset, kSide - 1},
       {dpu_rdma::DATA_CUBE_HEIGHT::kOffset, kSide - 1},
       {dpu_rdma::DATA_CUBE_CHANNEL::kOffset, kChannels - 1},
       {dpu_rdma::BRDMA_CFG::kOffset, 2},
       {dpu_rdma::BS_BASE_ADDR::kOffset, address + kBiases},
       {dpu_rdma::ERDMA_CFG::kOffset, 1},
       {dpu_rdma::FEATURE_MODE_CFG::kOffset, 0x7810},
       {dpu_rdma::WEIGHT::kOffset, 0x01010101}});
  return task_words(npu::kConvolutionBlocks, values);
}

}  // namespace knap::rk3588
