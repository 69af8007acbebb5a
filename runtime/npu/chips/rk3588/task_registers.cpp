#include "runtime/npu/chips/rk3588/task_registers.h"

#include <algorithm>
#include <cstdio>

#include "runtime/core/error.h"

namespace knap::rk3588 {
namespace {

static_assert(std::ranges::is_sorted(kRegisterOffsets));

constexpr std::array kAddresses = {
    cna::FEATURE_DATA_ADDR::kOffset, cna::DCOMP_ADDR0::kOffset,
    dpu::DST_BASE_ADDR::kOffset,     dpu_rdma::SRC_BASE_ADDR::kOffset,
    dpu_rdma::BS_BASE_ADDR::kOffset, dpu_rdma::BN_BASE_ADDR::kOffset,
    dpu_rdma::EW_BASE_ADDR::kOffset, ppu::DST_BASE_ADDR::kOffset,
    ppu_rdma::SRC_BASE_ADDR::kOffset};

// Writing one of these hangs the chip.
constexpr std::array kReserved = {cna::S_POINTER::kOffset, core::S_POINTER::kOffset,
                                  core::MAC_GATING::kOffset};

bool among(std::span<const uint16_t> offsets, uint16_t offset) {
  return std::ranges::binary_search(offsets, offset);
}

size_t index_of(uint16_t offset) {
  return std::ranges::lower_bound(kRegisterOffsets, offset) - kRegisterOffsets.begin();
}

void require_of(uint16_t offset, bool holds, const char* complaint) {
  if (holds) return;
  std::array<char, 8> hex{};
  std::snprintf(hex.data(), hex.size(), "0x%04x", offset);
  require(false, "register ", hex.data(), " ", complaint);
}

}  // namespace

TaskRegisters::TaskRegisters(uint8_t blocks, std::span<const uint64_t> words,
                             std::span<const fb::Relocation* const> relocations)
    : blocks_(blocks), words_(words), relocations_(relocations) {
  for (size_t index = 0; index < words.size(); ++index) {
    const uint16_t offset = npu::offset_of(words[index]);
    const uint32_t value = npu::value_of(words[index]);
    require_of(offset,
               among(kRegisterOffsets, offset) && starts(offset) && !among(kReserved, offset) &&
                   words[index] == npu::command_word(offset, value),
               "is not one that this task may write");
    require_of(offset, relocations[index] == nullptr || among(kAddresses, offset),
               "is relocated, but holds no address");
    require_of(offset,
               offset != dpu::LUT_ACCESS_CFG::kOffset ||
                   dpu::LUT_ACCESS_CFG::LUT_ACCESS_TYPE.of(value) == 0,
               "would overwrite the LUT");
    last_write_[index_of(offset)] = index + 1;
    if (offset < dpu::S_POINTER::kOffset) continue;
    // With any other pointer, the block might run on the set of registers that was not checked.
    const uint16_t pointer = (offset & 0xf000) | (dpu::S_POINTER::kOffset & 0xfff);
    const size_t pointer_write = last_write_[index_of(pointer)];
    require_of(pointer,
               pointer_write != 0 && npu::value_of(words[pointer_write - 1]) == kSwapRegisterSets,
               "must be set to 0xe before the rest of its block");
  }
}

size_t TaskRegisters::word_of(uint16_t offset) const {
  const size_t write = last_write_[index_of(offset)];
  require_of(offset, write != 0, "is not written");
  return write - 1;
}

const fb::Relocation& TaskRegisters::relocation(uint16_t offset) const {
  const fb::Relocation* relocation = relocations_[word_of(offset)];
  require_of(offset, relocation != nullptr, "holds an address that is not relocated");
  return *relocation;
}

void TaskRegisters::expect(const Field& field, int64_t wanted) const {
  const int64_t actual = (*this)[field];
  if (actual == wanted) return;
  require_of(field.offset, false,
             join_text("has ", field.name, " = ", actual, ", but only ", wanted, " can be bounded")
                 .c_str());
}

void TaskRegisters::expect_zero(std::initializer_list<Field> fields) const {
  for (const Field& field : fields) expect(field, 0);
}

}  // namespace knap::rk3588
