// The registers of a chip whose tasks have to write all that they use, so one copy is enough.
#pragma once

#include <array>
#include <bitset>
#include <map>

#include "targets/rockchip/sim/register_table.h"
#include "targets/rockchip/sim/rounding.h"
#include "targets/rockchip/sim/traffic.h"

namespace knap::rockchip::sim {

class WholeTask {
 public:
  explicit WholeTask(const RegisterTable& table) : table_(&table) {}

  // These two name the fault, such as "fault A9: ", that a refusal starts with. Without
  // `too_large`, bits outside the fields pass.
  void write(uint16_t offset, uint32_t value, const char* unknown, const char* too_large);
  void expect_written(uint8_t blocks, std::span<const uint16_t> optional, const char* fault) const;
  void next_task();

  bool has(uint16_t offset) const { return values_.contains(offset); }
  uint32_t whole(uint16_t offset) const { return has(offset) ? values_.at(offset) : 0; }
  int64_t operator[](npu::Field field) const { return field.of(whole(field.offset)); }
  int64_t signed_value(npu::Field field) const { return sign_extend((*this)[field], field.width); }
  // For sizes that several blocks are told separately.
  void expect_value(std::initializer_list<npu::Field> fields, int64_t wanted,
                    const char* fault = "") const;
  // For registers of which only some values are known to work.
  void expect_whole(std::initializer_list<std::pair<uint16_t, uint32_t>> wanted,
                    const char* fault = "") const;

  // The two tables outlast a task.
  bool loads_lut() const { return loads_lut_; }
  std::span<const int16_t> lut_table(int which) const;

 private:
  const RegisterTable* table_;
  std::map<uint16_t, uint32_t> values_;
  std::array<std::array<int16_t, npu::kLutHalfEntries>, 2> lut_{};
  std::array<std::bitset<npu::kLutHalfEntries>, 2> loaded_;
  uint32_t lut_access_ = 0;
  bool loads_lut_ = false;
};

}  // namespace knap::rockchip::sim
