#include "targets/rk3588/encoder/task.h"

namespace knap::rk3588 {
namespace {

using namespace npu;

constexpr uint16_t kOffsets[] = {
#define KNAP_REGISTER(block, name, offset, ...) offset,
#include "runtime/npu/registers.def"
#undef KNAP_REGISTER
};

// Swap the block's two register sets after each task.
constexpr uint32_t kSwapRegisters = 0xe;

bool is_pointer(uint16_t offset) { return (offset & 0xfff) == (dpu::S_POINTER::kOffset & 0xfff); }

// The kernel owns the pointers of the CNA and the CORE, and writing the gates hangs the core.
bool is_ours(uint16_t offset, Blocks blocks) {
  constexpr std::array<int, 8> kEnableBit = {0, 0x01, 0, 0x04, 0x08, 0x10, 0x20, 0x40};
  return (blocks & kEnableBit.at(offset >> 12)) != 0 && offset != cna::S_POINTER::kOffset &&
         offset != core::S_POINTER::kOffset && offset != cna::CLK_GATE::kOffset &&
         offset != core::MAC_GATING::kOffset;
}

std::vector<uint16_t> write_order(Blocks blocks) {
  std::vector<uint16_t> order;
  // The opening of every convolution task that is known to have run.
  if (blocks == kConvolutionBlocks)
    order = {cna::CBUF_CON0::kOffset, cna::DCOMP_REGNUM::kOffset, cna::DCOMP_CTRL::kOffset,
             cna::CONV_CON1::kOffset};
  for (const bool pointers : {true, false}) {
    std::ranges::copy_if(kOffsets, std::back_inserter(order), [&](uint16_t offset) {
      return is_ours(offset, blocks) && is_pointer(offset) == pointers;
    });
  }
  return order;
}

}  // namespace

void Task::set(Field field, int64_t value) {
  need(value >= 0 && value <= field.limit(), "the value ", value, " does not fit the NPU's ",
       field.width, "-bit field ", field.name);
  uint32_t& whole = values_[field.offset];
  whole = (whole & ~(field.limit() << field.low)) | static_cast<uint32_t>(value) << field.low;
}

void Task::set_signed(Field field, int64_t value) {
  const int64_t half = int64_t{1} << (field.width - 1);
  set(field, value >= -half && value < half ? value & field.limit() : -std::abs(value));
}

void Task::point(Field field, Address address) {
  need(address.offset <= INT32_MAX, "its tensors are too large for the NPU's 32-bit addresses");
  values_[field.offset] = static_cast<uint32_t>(address.offset);
  addresses_[field.offset] = address;
}

void Task::append_to(fb::NpuCodeT& code) const {
  need_tasks(code.tasks.size() + 1);
  const std::vector<uint16_t> order = write_order(blocks_);
  for (const uint16_t offset : order) {
    if (const auto address = addresses_.find(offset); address != addresses_.end()) {
      code.relocations.emplace_back(code.words.size(), address->second.base,
                                    address->second.operand);
    }
    const auto value = values_.find(offset);
    code.words.push_back(command_word(offset, is_pointer(offset)
                                                  ? kSwapRegisters
                                                  : (value == values_.end() ? 0 : value->second)));
  }
  code.tasks.emplace_back(order.size(), blocks_);
}

}  // namespace knap::rk3588
