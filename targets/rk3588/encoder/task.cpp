#include "targets/rk3588/encoder/task.h"

#include "runtime/npu/task_words.h"

namespace knap::rk3588 {

using namespace npu;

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
  const std::vector<uint64_t> words = task_words(blocks_, values_);
  for (const uint64_t word : words) {
    if (const auto address = addresses_.find(offset_of(word)); address != addresses_.end()) {
      code.relocations.emplace_back(code.words.size(), address->second.base,
                                    address->second.operand);
    }
    code.words.push_back(word);
  }
  code.tasks.emplace_back(words.size(), blocks_);
}

}  // namespace knap::rk3588
