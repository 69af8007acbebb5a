#include "support/printable.h"

#include <bit>

namespace knap {
namespace {

bool is_shown(char32_t code) {
  const auto within = [&](char32_t first, char32_t last) { return code >= first && code <= last; };
  return code >= ' ' && code <= 0x10ffff && !within(0x7f, 0x9f) && !within(0x2028, 0x202e) &&
         !within(0x2066, 0x2069) && !within(0xd800, 0xdfff);
}

// The bytes of the first character, or 0 if it is not to be shown.
size_t shown_length(std::string_view text) {
  constexpr char32_t kLeastOfLength[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto first = static_cast<unsigned char>(text[0]);
  const size_t length = std::countl_one(first);
  if (length == 0) return is_shown(first) ? 1 : 0;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  return code >= kLeastOfLength[length] && is_shown(code) ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string result;
  while (!text.empty()) {
    if (const size_t length = shown_length(text)) {
      result += text.substr(0, length);
      text.remove_prefix(length);
    } else {
      result += {'\\', 'x', kDigits[text[0] >> 4 & 15], kDigits[text[0] & 15]};
      text.remove_prefix(1);
    }
  }
  return result;
}

}  // namespace knap
