#include "targets/rockchip/chips/rk3588/task_writer.h"

#include "runtime/core/error.h"
#include "runtime/npu/chips/rk3588/task_words.h"

namespace knap::rk3588 {

void TaskWriter::point(Field field, Address address) {
  if (address.offset > INT32_MAX) fail(KNAP_ERROR_INTERNAL, "an NPU address does not fit 32 bits");
  set_whole({{field.offset, static_cast<uint32_t>(address.offset)}});
  addresses_[field.offset] = address;
}

void TaskWriter::append_to(fb::NpuCodeT& code) const {
  const std::vector<uint64_t> words = task_words(blocks_, *this);
  for (const uint64_t word : words) {
    if (const auto address = addresses_.find(npu::offset_of(word)); address != addresses_.end()) {
      code.relocations.emplace_back(code.words.size(), address->second.base,
                                    address->second.operand);
    }
    code.words.push_back(word);
  }
  code.tasks.emplace_back(words.size(), blocks_);
}

}  // namespace knap::rk3588
