#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/npu/words.h"

namespace knap::npu {

// One task's registers. Those that are not set hold 0.
class RegisterValues {
 public:
  RegisterValues() = default;
  explicit RegisterValues(std::span<const uint64_t> words);

  // A value that does not fit its field is refused, and never cut.
  void set(const Field& field, int64_t value);
  void set(std::initializer_list<Field> fields, int64_t value);
  void set_signed(const Field& field, int64_t value);
  void set_whole(std::initializer_list<std::pair<uint16_t, uint32_t>> values);

  uint32_t whole(uint16_t offset) const;
  int64_t operator[](const Field& field) const { return field.of(whole(field.offset)); }
  uint64_t word(uint16_t offset) const { return command_word(offset, whole(offset)); }

 private:
  std::map<uint16_t, uint32_t> values_;
};

}  // namespace knap::npu
