#include "targets/rockchip/chips/rk3588/sim/register_file.h"

namespace knap::rk3588::sim {
namespace {

constexpr int block_of(uint16_t offset) { return offset >> 12; }
constexpr int slot_of(uint16_t offset) { return (offset & 0xfff) / 4; }
constexpr bool is_pointer(uint16_t offset) {
  return slot_of(offset) == slot_of(dpu::S_POINTER::kOffset);
}
constexpr bool is_started(int block, uint8_t blocks) {
  return block > 0 && (blocks >> (block - 1) & 1) != 0;
}

bool configures_a_task(uint16_t offset) {
  return !is_pointer(offset) && offset != cna::CLK_GATE::kOffset &&
         offset != core::MAC_GATING::kOffset && offset != dpu::LUT_ACCESS_CFG::kOffset &&
         offset != dpu::LUT_ACCESS_DATA::kOffset;
}

// Bits outside every field that working programs set.
uint32_t tolerated_bits(uint16_t offset) {
  switch (offset) {
    case cna::CBUF_CON1::kOffset:  // the vendor's entry count has 15 bits
      return 1U << 14;
    case cna::CONV_CON2::kOffset:  // the vendor's multi-core plans
      return 7U << 28;
    case cna::DMA_CON2::kOffset:  // sign extension
    case dpu::BS_OW_OP::kOffset:
    case dpu::LUT_ACCESS_DATA::kOffset:
    case ppu::PADDING_VALUE_2_CFG::kOffset:
      return ~0U;
    default:
      return 0;
  }
}

}  // namespace

RegisterFile::RegisterFile() {
  // The kernel driver sets these two pointers.
  for (const uint16_t offset : {cna::S_POINTER::kOffset, core::S_POINTER::kOffset}) {
    blocks_[block_of(offset)].swaps = true;
    blocks_[block_of(offset)].pointer_defined = true;
  }
}

void RegisterFile::write(Traffic& task, uint16_t offset, uint32_t value) {
  const rockchip::Register* target = register_table().find(offset);
  if (target == nullptr) fail(KNAP_ERROR_DEVICE, "there is no register at ", hex(offset));
  if ((value & ~(target->mask() | tolerated_bits(offset))) != 0) {
    fail(KNAP_ERROR_DEVICE, "erratum W2: ", hex(value), " does not fit the fields of ",
         target->title());
  }
  if (is_pointer(offset)) return write_pointer(offset, value);
  if (offset == dpu::LUT_ACCESS_DATA::kOffset) return write_lut_entry(value);
  if (offset == dpu::LUT_ACCESS_CFG::kOffset) {
    lut_open_ = dpu::LUT_ACCESS_CFG::LUT_ACCESS_TYPE.of(value) != 0;
    lut_table_ = static_cast<int>(dpu::LUT_ACCESS_CFG::LUT_TABLE_ID.of(value));
    lut_address_ = static_cast<int>(dpu::LUT_ACCESS_CFG::LUT_ADDR.of(value));
  }
  if (offset == core::MAC_GATING::kOffset) {
    expect(value != 0, "erratum H11: writing 0 to CORE MAC_GATING hangs the task");
    task.doubt("CORE MAC_GATING is written, to unknown effect");
  }
  Block& block = blocks_[block_of(offset)];
  Set& set = block.sets[block.pointer];
  set.values[slot_of(offset)] = value;
  set.defined.set(slot_of(offset));
  block.fresh.set(slot_of(offset));
}

void RegisterFile::write_pointer(uint16_t offset, uint32_t value) {
  expect(offset != cna::S_POINTER::kOffset && offset != core::S_POINTER::kOffset,
         "erratum H8: only the kernel may write the S_POINTER of the CNA or CORE");
  Block& block = blocks_[block_of(offset)];
  block.swaps = dpu::S_POINTER::POINTER_PP_EN.of(value) != 0;
  if (!block.swaps) block.pointer = static_cast<int>(dpu::S_POINTER::POINTER.of(value));
  if (dpu::S_POINTER::POINTER_PP_CLEAR.of(value) != 0) block.pointer = 0;
  block.pointer_defined = true;
}

void RegisterFile::write_lut_entry(uint32_t value) {
  if (!lut_open_) return;
  expect(lut_address_ < npu::kLutHalfEntries, "a LUT table gets more than ", npu::kLutHalfEntries,
         " entries");
  const int index = lut_table_ * npu::kLutHalfEntries + lut_address_++;
  lut_.entries[index] = static_cast<int16_t>(value);
  lut_.loaded.set(index);
  ++lut_.writes;
}

void RegisterFile::start(Traffic& task, uint8_t blocks) const {
  const rockchip::Register* stale = nullptr;
  for (const rockchip::Register& entry : register_table().all()) {
    if (!is_started(block_of(entry.offset), blocks)) continue;
    const Block& block = blocks_[block_of(entry.offset)];
    const bool needed = configures_a_task(entry.offset);
    const bool defined = is_pointer(entry.offset)
                             ? block.pointer_defined
                             : !needed || block.sets[block.pointer].defined[slot_of(entry.offset)];
    if (!defined) {
      fail(KNAP_ERROR_DEVICE, entry.title(), " is unwritten in register set ", block.pointer);
    }
    if (needed && stale == nullptr && !block.fresh[slot_of(entry.offset)]) stale = &entry;
  }
  if (stale != nullptr) task.doubt(stale->title() + " is left over from an earlier task");
}

void RegisterFile::finish(uint8_t blocks) {
  for (int index = 0; index < std::ssize(blocks_); ++index) {
    if (!is_started(index, blocks)) continue;
    blocks_[index].fresh.reset();
    if (blocks_[index].swaps) blocks_[index].pointer ^= 1;
  }
}

uint32_t RegisterFile::value(uint16_t offset) const {
  const Block& block = blocks_[block_of(offset)];
  return block.sets[block.pointer].values[slot_of(offset)];
}

}  // namespace knap::rk3588::sim
