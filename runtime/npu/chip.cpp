#include "runtime/npu/chip.h"

#include "runtime/core/error.h"

// The build writes chips.def, with a line for each folder in chips/.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name
#define KNAP_CHIP(folder)          \
  namespace knap::folder {         \
  extern const npu::Chip kNpuChip; \
  }
#include "runtime/npu/chips.def"
#undef KNAP_CHIP

namespace knap::npu {

std::span<const Chip* const> chips() {
#define KNAP_CHIP(folder) &folder::kNpuChip,
  static constexpr std::array kChips = {
#include "runtime/npu/chips.def"
  };
#undef KNAP_CHIP
  // NOLINTEND(bugprone-macro-parentheses)
  return kChips;
}

const Chip* find_chip(std::string_view name) {
  for (const Chip* chip : chips()) {
    if (!name.empty() && (name == chip->name || name == chip->other_name)) return chip;
  }
  return nullptr;
}

std::string list_of_chips(std::string_view Chip::*member) {
  std::string text;
  for (const Chip* chip : chips()) text += join_text(text.empty() ? "" : " or ", chip->*member);
  return text;
}

}  // namespace knap::npu
