#include "targets/rockchip/chips/rk3588/sim/register_table.h"

#include <algorithm>
#include <cctype>

namespace knap::rk3588 {

uint32_t Register::mask() const {
  uint32_t bits = 0;
  for (const npu::Field& field : fields) bits |= field.limit() << field.low;
  return bits;
}

std::string Register::title() const {
  std::string text = block;
  for (char& letter : text) letter = static_cast<char>(std::toupper(letter));
  return text + " " + name;
}

std::span<const Register> all_registers() {
  static const std::vector<Register> registers = [] {
  // NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define KNAP_FIELD(name, low, width) {0, low, width, #name},
#define KNAP_REGISTER(block, name, offset, ...) {#block, #name, offset, {__VA_ARGS__}},
    // NOLINTEND(bugprone-macro-parentheses)
    std::vector<Register> list = {
#include "runtime/npu/chips/rk3588/registers.def"
    };
#undef KNAP_REGISTER
#undef KNAP_FIELD
    for (Register& entry : list) {
      for (npu::Field& field : entry.fields) field.offset = entry.offset;
    }
    return list;
  }();
  return registers;
}

const Register* find_register(uint16_t offset) {
  const auto registers = all_registers();
  const auto found = std::ranges::lower_bound(registers, offset, {}, &Register::offset);
  return found != registers.end() && found->offset == offset ? &*found : nullptr;
}

}  // namespace knap::rk3588
