// Good tasks for the simulator's tests to run and to spoil. They owe nothing to the encoder.
#pragma once

#include <cstring>
#include <map>
#include <vector>

#include "targets/rockchip/chips/rk3588/sim/common.h"
#include "targets/rockchip/chips/rk3588/sim/simulator.h"

namespace knap::rk3588::sim::fixture {

using rockchip::Prefetch;
using rockchip::SimMemory;
using rockchip::SimOptions;

inline constexpr uint32_t kWords = 0x1000'0000;
inline constexpr uint32_t kInput = 0x2000'0000;
inline constexpr uint32_t kWeights = 0x3000'0000;
inline constexpr uint32_t kOperands = 0x4000'0000;
inline constexpr uint32_t kOutput = 0xf000'0000;

struct Program {
  uint8_t blocks = 0;
  std::map<uint16_t, uint32_t> registers;
  std::vector<uint64_t> first_words;

  Program& set(Field field, int64_t value) {
    uint32_t& whole = registers[field.offset];
    whole &= ~(field.limit() << field.low);
    whole |= (static_cast<uint32_t>(value) & field.limit()) << field.low;
    return *this;
  }
  Program& set(uint16_t offset, int64_t value) {
    registers[offset] = static_cast<uint32_t>(value);
    return *this;
  }

  std::vector<uint64_t> words(uint32_t next_address = 0, uint32_t next_words = 2) const {
    std::vector<uint64_t> list = first_words;
    for (const auto& [offset, value] : registers) list.push_back(npu::command_word(offset, value));
    list.resize(round_up(std::ssize(list), 2));
    list.insert(list.end(), {npu::command_word(pc::BASE_ADDRESS::kOffset, next_address),
                             npu::command_word(pc::REGISTER_AMOUNTS::kOffset, next_words / 2 - 1),
                             npu::kBeforeStartWord, npu::start_word(blocks)});
    return list;
  }
};

inline Program blank(uint8_t blocks) {
  Program program{blocks};
  for (const rockchip::Register& entry : register_table().all()) {
    const int block = entry.offset >> 12;
    if (block == 0 || (blocks >> (block - 1) & 1) == 0) continue;
    program.registers[entry.offset] = std::string(entry.name) == "S_POINTER" ? 0xe : 0;
  }
  for (const uint16_t offset : {cna::S_POINTER::kOffset, core::S_POINTER::kOffset,
                                cna::CLK_GATE::kOffset, core::MAC_GATING::kOffset})
    program.registers.erase(offset);
  return program;
}

// Every stage bypassed.
inline Program plain_dpu(uint8_t blocks, int width, int height, int channels, int in_group) {
  const int surface = width * height * kAtomBytes;
  return blank(blocks)
      .set(dpu::FEATURE_MODE_CFG::kOffset, 0x1e4)
      .set(dpu::DST_BASE_ADDR::kOffset, kOutput)
      .set(dpu::DST_SURF_STRIDE::kOffset, surface)
      .set(dpu::SURFACE_ADD::kOffset, in_group * surface)
      .set(dpu::DATA_CUBE_WIDTH::kOffset, width - 1)
      .set(dpu::DATA_CUBE_HEIGHT::kOffset, height - 1)
      .set(dpu::DATA_CUBE_CHANNEL::kOffset, (channels - 1) * 0x10001)
      .set(dpu::WDMA_SIZE_0::kOffset, channels - 1)
      .set(dpu::WDMA_SIZE_1::kOffset, (height - 1) << 16 | (width - 1))
      .set(dpu::BS_CFG::kOffset, 0x53)
      .set(dpu::BS_OW_CFG::kOffset, (in_group - 1) * 0x124 | 2)
      .set(dpu::BN_CFG::kOffset, 0x53)
      .set(dpu::EW_CFG::kOffset, 0x383)
      .set(dpu::EW_CVT_SCALE_VALUE::kOffset, 1)
      .set(dpu::OUT_CVT_SCALE::kOffset, 1)
      .set(dpu_rdma::DATA_CUBE_WIDTH::kOffset, width - 1)
      .set(dpu_rdma::DATA_CUBE_HEIGHT::kOffset, height - 1)
      .set(dpu_rdma::DATA_CUBE_CHANNEL::kOffset, channels - 1)
      .set(dpu_rdma::ERDMA_CFG::kOffset, 1)
      .set(dpu_rdma::FEATURE_MODE_CFG::kOffset, 0x7810);
}

inline Program& in_fp16(Program& program) {
  return program.set(dpu::DATA_FORMAT::kOffset, 0x48000002)
      .set(dpu::OUT_CVT_SCALE::FP32TOFP16_EN, 1)
      .set(dpu_rdma::FEATURE_MODE_CFG::IN_PRECISION, kFp16)
      .set(dpu_rdma::FEATURE_MODE_CFG::PROC_PRECISION, kFp16);
}

inline Program copy_task(int width = 16, int height = 1, int channels = 16) {
  return plain_dpu(npu::kDpuBlocks, width, height, channels, 1)
      .set(dpu::FEATURE_MODE_CFG::FLYING_MODE, 1)
      .set(dpu_rdma::SRC_BASE_ADDR::kOffset, kInput)
      .set(dpu_rdma::FEATURE_MODE_CFG::kOffset, 0x7801);
}

// Loads and uses the table that has `entry(u)` at u = -16384, -16352, ...
template <class Entry>
Program& with_lut(Program& program, const Entry& entry) {
  for (const int table : {0, 1}) {
    program.first_words.push_back(
        npu::command_word(dpu::LUT_ACCESS_CFG::kOffset, (2 + table) << 16));
    for (int i = 0; i < npu::kLutHalfEntries; ++i) {
      program.first_words.push_back(
          npu::command_word(dpu::LUT_ACCESS_DATA::kOffset, entry((table - 1) * 16384 + 32 * i)));
    }
  }
  return program.set(dpu::EW_CFG::kOffset, 0x302)
      .set(dpu::LUT_CFG::kOffset, 0x68)
      .set(dpu::LUT_INFO::kOffset, 0x50500)
      .set(dpu::LUT_LE_START::kOffset, -16384)
      .set(dpu::LUT_LO_END::kOffset, 16384);
}

struct ConvShape {
  int width = 8, height = 6, channels = 32, kernels = 32;
  int kernel_width = 3, kernel_height = 3, stride_x = 1, stride_y = 1, dilation = 1;
  int left = 1, top = 1, out_width = width, out_height = height;
  int data_banks = 4;
  int image_channels = 0;
  bool depthwise = false;
  bool fp16 = false;
};

inline Program conv_task(const ConvShape& s = {}) {
  const int bytes = s.fp16 ? 2 : 1;
  const int in_group = s.depthwise ? 4 : 2;
  const auto outputs = static_cast<int>(
      round_up(s.depthwise ? s.channels : s.kernels, in_group * kAtomBytes / bytes));
  const int kernels = s.depthwise ? 1 : s.kernels;
  const int kernel_bytes = s.kernel_width * s.kernel_height * s.channels * bytes;
  const int atoms = s.channels * bytes / kAtomBytes;
  const int mode = s.depthwise ? 3 : 0;
  Program program =
      plain_dpu(npu::kConvolutionBlocks, s.out_width, s.out_height, outputs, in_group);
  program.set(cna::CONV_CON1::kOffset, (s.fp16 ? 0x120 : 0) | mode)
      .set(cna::CONV_CON2::FEATURE_GRAINS, s.height + 1)
      .set(cna::CONV_CON3::kOffset, (s.dilation - 1) * 0x210000 | s.stride_y << 3 | s.stride_x)
      .set(cna::DATA_SIZE0::kOffset, s.width << 16 | s.height)
      .set(cna::DATA_SIZE1::kOffset, (s.channels - 1) << 16 | s.channels)
      .set(cna::DATA_SIZE2::kOffset, s.out_width)
      .set(cna::DATA_SIZE3::kOffset, s.out_width * s.out_height)
      .set(cna::WEIGHT_SIZE0::kOffset, kernel_bytes * kernels)
      .set(cna::WEIGHT_SIZE1::kOffset, kernel_bytes)
      .set(cna::WEIGHT_SIZE2::kOffset, s.kernel_width << 24 | s.kernel_height << 16 | kernels)
      .set(cna::CBUF_CON0::kOffset, (12 - s.data_banks) << 4 | s.data_banks)
      .set(cna::CBUF_CON1::kOffset, divide_up(s.width * (atoms + atoms % 4 / 3), 4))
      .set(cna::CVT_CON0::kOffset, 0xb)
      .set(cna::PAD_CON0::kOffset, s.left << 4 | s.top)
      .set(cna::FEATURE_DATA_ADDR::kOffset, kInput)
      .set(cna::DMA_CON1::kOffset, 4 * s.width)
      .set(cna::DMA_CON2::SURF_STRIDE, s.width * (s.height - 4))
      .set(cna::FC_DATA_SIZE0::kOffset, s.width << 16 | s.height)
      .set(cna::FC_DATA_SIZE1::kOffset, s.channels)
      .set(cna::DCOMP_ADDR0::kOffset, kWeights)
      .set(core::MISC_CFG::kOffset, (s.fp16 ? 0x200 : 1) | (mode & 2))
      .set(core::DATAOUT_SIZE_0::kOffset, (s.out_height - 1) << 16 | (s.out_width - 1))
      .set(core::DATAOUT_SIZE_1::kOffset, outputs - 1)
      .set(dpu::FEATURE_MODE_CFG::CONV_MODE, mode)
      .set(dpu_rdma::FEATURE_MODE_CFG::CONV_MODE, mode);
  if (s.image_channels != 0) {
    program.set(cna::CONV_CON1::kOffset, 0x60000000 | (7 + s.image_channels) << 12)
        .set(cna::CBUF_CON1::kOffset, round_up(s.width, 16) * s.height)
        .set(cna::DMA_CON1::kOffset, s.width);
  }
  return s.fp16 ? in_fp16(program) : program;
}

// Max over square windows at stride 1, without padding.
inline Program pool_task(int width = 8, int height = 8, int window = 3) {
  const int out_width = width - window + 1;
  const int out_height = height - window + 1;
  return blank(npu::kPoolingBlocks)
      .set(ppu::DATA_CUBE_IN_WIDTH::kOffset, width - 1)
      .set(ppu::DATA_CUBE_IN_HEIGHT::kOffset, height - 1)
      .set(ppu::DATA_CUBE_IN_CHANNEL::kOffset, 15)
      .set(ppu::DATA_CUBE_OUT_WIDTH::kOffset, out_width - 1)
      .set(ppu::DATA_CUBE_OUT_HEIGHT::kOffset, out_height - 1)
      .set(ppu::DATA_CUBE_OUT_CHANNEL::kOffset, 15)
      .set(ppu::OPERATION_MODE_CFG::kOffset, 0x11)
      .set(ppu::POOLING_KERNEL_CFG::kOffset, (window - 1) * 0x101)
      .set(ppu::DST_BASE_ADDR::kOffset, kOutput)
      .set(ppu_rdma::CUBE_IN_WIDTH::kOffset, width - 1)
      .set(ppu_rdma::CUBE_IN_HEIGHT::kOffset, height - 1)
      .set(ppu_rdma::CUBE_IN_CHANNEL::kOffset, 15)
      .set(ppu_rdma::SRC_BASE_ADDR::kOffset, kInput)
      .set(ppu_rdma::SRC_LINE_STRIDE::kOffset, width * kAtomBytes)
      .set(ppu_rdma::DATA_FORMAT::kOffset, 1);
}

// A simulator with a buffer at each of the addresses above.
class Chip {
 public:
  explicit Chip(SimOptions options = {}, size_t buffer_bytes = 1 << 19)
      : simulator(simulate(memory, options)) {
    for (const uint32_t address : {kWords, kInput, kWeights, kOperands, kOutput})
      memory.map(address, buffers_[address] = std::vector<std::byte>(buffer_bytes));
  }

  template <class T>
  void put(uint32_t address, const std::vector<T>& values) {
    const auto bytes = std::as_bytes(std::span(values));
    std::ranges::copy(bytes, memory.write(address, std::ssize(bytes), "test data").begin());
  }
  template <class T>
  std::vector<T> get(uint32_t address, int64_t count) const {
    std::vector<T> values(count);
    const auto bytes = memory.read(address, count * sizeof(T), "test data");
    std::memcpy(values.data(), bytes.data(), bytes.size());
    return values;
  }
  void run(const std::vector<uint64_t>& words) {
    put(kWords, words);
    simulator->run_task(kWords, words.size());
  }
  void run(const Program& program) { run(program.words()); }

  SimMemory memory;
  std::unique_ptr<rockchip::SimCore> simulator;

 private:
  std::map<uint32_t, std::vector<std::byte>> buffers_;
};

}  // namespace knap::rk3588::sim::fixture
