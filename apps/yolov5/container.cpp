#include "apps/yolov5/container.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

namespace yolov5 {
namespace {

constexpr size_t kHeaderBytes = 16;

uint64_t big_endian(std::string_view bytes) {
  uint64_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

// These give the length of a top-level part with its header, or 0 if it is not one or doesn't say.

uint64_t mp4_box(std::string_view header) {
  // Only these, as some cameras append data of their own.
  constexpr std::array<std::string_view, 12> kTypes = {"ftyp", "moov", "mdat", "free",
                                                       "skip", "wide", "uuid", "meta",
                                                       "moof", "mfra", "sidx", "styp"};
  if (std::ranges::count(kTypes, header.substr(4, 4)) == 0) return 0;
  const uint64_t length = big_endian(header.substr(0, 4));
  return length == 1 ? big_endian(header.substr(8, 8)) : length;
}

uint64_t riff_chunk(std::string_view header) {
  const uint64_t length = big_endian(std::string{header[7], header[6], header[5], header[4]});
  return header.starts_with("RIFF") && length != UINT32_MAX ? 8 + length : 0;
}

uint64_t matroska_element(std::string_view header) {
  constexpr std::string_view kEbml = "\x1A\x45\xDF\xA3", kSegment = "\x18\x53\x80\x67";
  // The place of the first set bit gives the number's width.
  const int width = std::countl_zero(static_cast<uint8_t>(header[4])) + 1;
  if (!(header.starts_with(kEbml) || header.starts_with(kSegment)) || width > 8) return 0;
  const uint64_t unknown = (uint64_t{1} << 7 * width) - 1;
  const uint64_t length = big_endian(header.substr(4, width)) & unknown;
  return length == unknown ? 0 : 4 + width + length;
}

}  // namespace

bool is_cut_short(std::istream& file) {
  const std::streamoff end = file.seekg(0, std::ios::end).tellg();
  for (const auto part_length : {mp4_box, riff_chunk, matroska_element}) {
    for (std::streamoff at = 0; at < end;) {
      std::string header(kHeaderBytes, '\0');
      file.clear();
      file.seekg(at).read(header.data(), kHeaderBytes);
      const uint64_t length = part_length(header);
      if (length == 0) break;
      if (length > static_cast<uint64_t>(end - at)) return true;
      at += static_cast<std::streamoff>(length);
    }
  }
  return false;
}

}  // namespace yolov5
