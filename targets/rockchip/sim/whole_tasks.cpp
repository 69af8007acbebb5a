#include "targets/rockchip/sim/whole_tasks.h"

namespace knap::rockchip::sim {

void WholeTask::write(uint16_t offset, uint32_t value, const char* unknown, const char* too_large) {
  constexpr uint32_t kWriting = 1 << 17, kUpperTable = 1 << 16, kEntry = 0x3ff;
  constexpr uint32_t kSpareEntries = 2;  // that one kernel writes after each table
  const Register* target = table_->find(offset);
  if (target == nullptr) fail(KNAP_ERROR_DEVICE, unknown, "there is no register at ", hex(offset));
  if ((value & ~target->mask()) != 0 && offset != npu::kLutDataRegister && too_large != nullptr)
    fail(KNAP_ERROR_DEVICE, too_large, hex(value), " does not fit the fields of ", target->title());
  values_[offset] = value;
  if (offset == npu::kLutAccessRegister) lut_access_ = value;
  if (offset != npu::kLutDataRegister || (lut_access_ & kWriting) == 0) return;
  const size_t which = (lut_access_ & kUpperTable) != 0 ? 1 : 0, entry = lut_access_++ & kEntry;
  expect(entry < npu::kLutHalfEntries + kSpareEntries, "a LUT table gets more than ",
         npu::kLutHalfEntries, " entries");
  if (entry >= npu::kLutHalfEntries) return;
  lut_[which][entry] = static_cast<int16_t>(value);
  loaded_[which].set(entry);
  loads_lut_ = true;
}

void WholeTask::expect_written(uint8_t blocks, std::span<const uint16_t> optional,
                               const char* fault) const {
  for (const Register& entry : table_->all()) {
    if (npu::starts_block_of(blocks, entry.offset) && !has(entry.offset) &&
        std::ranges::count(optional, entry.offset) == 0)
      fail(KNAP_ERROR_DEVICE, fault, entry.title(), " is not written, though its block is started");
  }
}

void WholeTask::next_task() {
  values_.clear();
  loads_lut_ = false;
}

void WholeTask::expect_value(std::initializer_list<npu::Field> fields, int64_t wanted,
                             const char* fault) const {
  for (const npu::Field& field : fields) {
    if ((*this)[field] == wanted) continue;
    fail(KNAP_ERROR_DEVICE, fault, field.name, " of ", table_->find(field.offset)->title(), " is ",
         (*this)[field], ", but the task's other registers make it ", wanted);
  }
}

void WholeTask::expect_whole(std::initializer_list<std::pair<uint16_t, uint32_t>> wanted,
                             const char* fault) const {
  for (const auto& [offset, value] : wanted) {
    if (whole(offset) == value) continue;
    fail(KNAP_ERROR_DEVICE, fault, table_->find(offset)->title(), " is ", hex(whole(offset)),
         ", but only ", hex(value), " is known to work in this kind of task");
  }
}

std::span<const int16_t> WholeTask::lut_table(int which) const {
  expect(loaded_[which].all(), "it uses the LUT, which this job has not loaded");
  return lut_[which];
}

}  // namespace knap::rockchip::sim
