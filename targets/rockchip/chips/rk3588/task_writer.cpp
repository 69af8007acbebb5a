#include "targets/rockchip/chips/rk3588/task_writer.h"

#include "runtime/core/error.h"
#include "runtime/npu/chips/rk3588/task_words.h"

namespace knap::rk3588 {

void TaskWriter::set(Field field, int64_t value) {
  if (value < 0 || value > field.limit()) {
    fail(KNAP_ERROR_INTERNAL, "the value ", value, " does not fit the NPU's ", field.width,
         "-bit field ", field.name);
  }
  uint32_t& whole = values_[field.offset];
  whole = (whole & ~(field.limit() << field.low)) | static_cast<uint32_t>(value) << field.low;
}

void TaskWriter::set_signed(Field field, int64_t value) {
  const int64_t half = int64_t{1} << (field.width - 1);
  set(field, value >= -half && value < half ? value & field.limit() : -std::abs(value));
}

void TaskWriter::point(Field field, Address address) {
  if (address.offset > INT32_MAX) fail(KNAP_ERROR_INTERNAL, "an NPU address does not fit 32 bits");
  values_[field.offset] = static_cast<uint32_t>(address.offset);
  addresses_[field.offset] = address;
}

void TaskWriter::append_to(fb::NpuCodeT& code) const {
  const std::vector<uint64_t> words = task_words(blocks_, values_);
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
