// Command words, and the blocks that they start. The chips share these; their registers differ.
#pragma once

#include <cstdint>

namespace knap::npu {

struct Field {
  uint16_t offset;
  int low;
  int width;
  const char* name;

  constexpr uint32_t limit() const { return static_cast<uint32_t>((uint64_t{1} << width) - 1); }
  constexpr uint32_t of(uint32_t register_value) const { return (register_value >> low) & limit(); }
};

// Enable bits of the start word.
enum Blocks : uint8_t {
  kConvolutionBlocks = 0x1d,  // CNA, CORE, DPU and DPU_RDMA
  kDpuBlocks = 0x18,          // DPU and DPU_RDMA
  kPoolingBlocks = 0x60,      // PPU and PPU_RDMA
};

inline constexpr int kTailWords = 4;
inline constexpr int kLutHalfEntries = 513;

// The registers that a task's tail writes.
inline constexpr uint16_t kStartRegister = 0x08, kNextAddressRegister = 0x10,
                          kNextAmountRegister = 0x14;

// Where the LUT is loaded.
inline constexpr uint16_t kLutAccessRegister = 0x4100, kLutDataRegister = 0x4104;

constexpr bool starts_block_of(uint8_t blocks, uint16_t offset) {
  const int block = offset >> 12;
  return block > 0 && (blocks >> (block - 1) & 1) != 0;
}
constexpr bool convolves(uint8_t blocks) { return (blocks & 1) != 0; }

// The block is the offset's top digit.
constexpr uint64_t command_word(uint16_t offset, uint32_t value) {
  const int block = offset >> 12;
  const uint64_t target = 0x100U << block | 1U;
  return target << 48 | uint64_t{value} << 16 | offset;
}
constexpr uint16_t offset_of(uint64_t word) { return static_cast<uint16_t>(word); }
constexpr uint32_t value_of(uint64_t word) { return static_cast<uint32_t>(word >> 16); }

// The last two words of every task.
inline constexpr uint64_t kBeforeStartWord = uint64_t{0x41} << 48;
constexpr uint64_t start_word(uint8_t blocks) {
  return uint64_t{0x81} << 48 | uint64_t{blocks} << 16 | kStartRegister;
}

}  // namespace knap::npu
