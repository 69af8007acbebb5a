#include "targets/rockchip/sim/register_table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

namespace knap::rockchip {
namespace {

bool is_lut_entry(uint64_t word) {
  return word == npu::command_word(npu::kLutDataRegister, npu::value_of(word));
}

}  // namespace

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

RegisterTable::RegisterTable(std::vector<Register> registers) : registers_(std::move(registers)) {
  for (Register& entry : registers_) {
    for (npu::Field& field : entry.fields) field.offset = entry.offset;
  }
}

const Register* RegisterTable::find(uint16_t offset) const {
  const auto found = std::ranges::lower_bound(registers_, offset, {}, &Register::offset);
  return found != registers_.end() && found->offset == offset ? &*found : nullptr;
}

std::string RegisterTable::describe(uint64_t word) const {
  const uint32_t value = npu::value_of(word);
  if (word == 0) return "nothing";
  if (word == npu::kBeforeStartWord) return "prepare to start";
  if (word == npu::start_word(value)) return fmt::format("start blocks {:#04x}", value);
  const Register* target = find(npu::offset_of(word));
  if (target == nullptr || word != npu::command_word(target->offset, value)) return "unknown";

  std::string text = target->title();
  for (const npu::Field& field : target->fields) {
    const uint32_t part = field.of(value);
    if (part == 0) continue;
    text += field.width >= 28 ? fmt::format(" {}={:#x}", field.name, part)
                              : fmt::format(" {}={}", field.name, part);
  }
  if (const uint32_t rest = value & ~target->mask()) text += fmt::format(" other={:#x}", rest);
  return text;
}

std::string RegisterTable::disassemble(std::span<const uint64_t> words) const {
  std::string text;
  for (size_t at = 0; at < words.size();) {
    size_t end = at + 1;
    while (is_lut_entry(words[at]) && end < words.size() && is_lut_entry(words[end])) ++end;
    const auto entry = [&](size_t i) { return static_cast<int16_t>(npu::value_of(words[i])); };
    const std::string meaning = end - at == 1
                                    ? describe(words[at])
                                    : fmt::format("DPU LUT_ACCESS_DATA {} entries, from {} to {}",
                                                  end - at, entry(at), entry(end - 1));
    text += fmt::format("{:5}  {:016x}  {}\n", at, words[at], meaning);
    at = end;
  }
  return text;
}

}  // namespace knap::rockchip
