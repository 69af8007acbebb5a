#include "apps/yolov5/printable.hpp"

#include <fmt/core.h>

#include <bit>

namespace yolov5 {
namespace {

// Whether the bytes are the shortest UTF-8 for one character, and that one steers nothing.
bool is_plain_character(std::string_view bytes) {
  constexpr char32_t kLeastOfLength[] = {0, ' ', 0x80, 0x800, 0x10000};
  char32_t code = bytes[0] & (bytes.size() == 1 ? 0xFF : 0x7F >> bytes.size());
  for (const char next : bytes.substr(1)) {
    if ((next & 0xC0) != 0x80) return false;
    code = code << 6 | (next & 0x3F);
  }
  const auto within = [&](char32_t first, char32_t last) { return code >= first && code <= last; };
  return within(kLeastOfLength[bytes.size()], bytes.size() == 1 ? 0x7E : 0x10FFFF) &&
         !within(0x80, 0x9F) && !within(0x2028, 0x202E) && !within(0x2066, 0x2069) &&
         !within(0xD800, 0xDFFF);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const auto first = static_cast<unsigned char>(text[0]);
    const size_t length = first < 0x80 ? 1 : std::countl_one(first);
    const bool plain =
        length <= 4 && length <= text.size() && is_plain_character(text.substr(0, length));
    result += plain ? std::string(text.substr(0, length)) : fmt::format("\\x{:02x}", first);
    text.remove_prefix(plain ? length : 1);
  }
  return result;
}

}  // namespace yolov5
