#include "runtime/npu/register_values.h"

#include "runtime/core/error.h"

namespace knap::npu {

RegisterValues::RegisterValues(std::span<const uint64_t> words) {
  for (const uint64_t word : words) values_[offset_of(word)] = value_of(word);
}

void RegisterValues::set(const Field& field, int64_t value) {
  require(value >= 0 && value <= field.limit(), "the value ", value, " does not fit the NPU's ",
          field.width, "-bit field ", field.name);
  uint32_t& bits = values_[field.offset];
  bits = (bits & ~(field.limit() << field.low)) | static_cast<uint32_t>(value) << field.low;
}

void RegisterValues::set(std::initializer_list<Field> fields, int64_t value) {
  for (const Field& field : fields) set(field, value);
}

void RegisterValues::set_signed(const Field& field, int64_t value) {
  const int64_t half = int64_t{1} << (field.width - 1);
  set(field, value >= -half && value < half ? value & field.limit() : -std::abs(value));
}

void RegisterValues::set_whole(std::initializer_list<std::pair<uint16_t, uint32_t>> values) {
  for (const auto& [offset, value] : values) values_[offset] = value;
}

uint32_t RegisterValues::whole(uint16_t offset) const {
  const auto found = values_.find(offset);
  return found == values_.end() ? 0 : found->second;
}

}  // namespace knap::npu
