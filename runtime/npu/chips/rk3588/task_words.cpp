#include "runtime/npu/chips/rk3588/task_words.h"

#include "runtime/npu/chips/rk3588/task_registers.h"

namespace knap::rk3588 {
namespace {

bool is_pointer(uint16_t offset) { return (offset & 0xfff) == (dpu::S_POINTER::kOffset & 0xfff); }

// The kernel owns the pointers of the CNA and the CORE, and writing the gates hangs the core.
bool is_ours(uint16_t offset, npu::Blocks blocks) {
  return npu::starts_block_of(blocks, offset) && offset != cna::S_POINTER::kOffset &&
         offset != core::S_POINTER::kOffset && offset != cna::CLK_GATE::kOffset &&
         offset != core::MAC_GATING::kOffset;
}

}  // namespace

std::vector<uint64_t> task_words(npu::Blocks blocks, const npu::RegisterValues& values) {
  std::vector<uint64_t> words;
  const auto write = [&](uint16_t offset) { words.push_back(values.word(offset)); };
  // The opening of every convolution task that is known to have run.
  if (blocks == npu::kConvolutionBlocks) {
    for (const uint16_t offset : {cna::CBUF_CON0::kOffset, cna::DCOMP_REGNUM::kOffset,
                                  cna::DCOMP_CTRL::kOffset, cna::CONV_CON1::kOffset})
      write(offset);
  }
  for (const uint16_t offset : kRegisterOffsets) {
    if (is_ours(offset, blocks) && is_pointer(offset))
      words.push_back(npu::command_word(offset, kSwapRegisterSets));
  }
  for (const uint16_t offset : kRegisterOffsets) {
    if (is_ours(offset, blocks) && !is_pointer(offset)) write(offset);
  }
  return words;
}

}  // namespace knap::rk3588
