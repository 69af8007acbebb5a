// The RK3588 NPU's command words, and a constant for each register field, such as
// cna::CONV_CON1::CONV_MODE. Each register also has its kOffset.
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

// NOLINTBEGIN(readability-identifier-naming): the chip manual's names
#define KNAP_FIELD(name, low, width) inline constexpr Field name{kOffset, low, width, #name};
#define KNAP_REGISTER(block, name, offset, ...) \
  namespace block::name {                       \
  inline constexpr uint16_t kOffset = offset;   \
  __VA_ARGS__                                   \
  }
#include "runtime/npu/registers.def"
#undef KNAP_REGISTER
#undef KNAP_FIELD
// NOLINTEND(readability-identifier-naming)

// Enable bits of the start word.
enum Blocks : uint8_t {
  kConvolutionBlocks = 0x1d,  // CNA, CORE, DPU and DPU_RDMA
  kDpuBlocks = 0x18,          // DPU and DPU_RDMA
  kPoolingBlocks = 0x60,      // PPU and PPU_RDMA
};

inline constexpr int kAtomBytes = 16;
inline constexpr int kTailWords = 4;
inline constexpr int kLutHalfEntries = 513;

// The block is the offset's top digit.
constexpr uint64_t command_word(uint16_t offset, uint32_t value) {
  const int block = offset >> 12;
  const uint64_t target = (block <= 1 ? 0x100U << block : 0x800U << (block - 3)) | 1U;
  return target << 48 | uint64_t{value} << 16 | offset;
}
constexpr uint16_t offset_of(uint64_t word) { return static_cast<uint16_t>(word); }
constexpr uint32_t value_of(uint64_t word) { return static_cast<uint32_t>(word >> 16); }

// The last two words of every task.
inline constexpr uint64_t kBeforeStartWord = uint64_t{0x41} << 48;
constexpr uint64_t start_word(uint8_t blocks) {
  return uint64_t{0x81} << 48 | uint64_t{blocks} << 16 | pc::OPERATION_ENABLE::kOffset;
}

}  // namespace knap::npu
