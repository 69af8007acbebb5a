// The .knap file around the program: header, checksum and constants. See docs/blob-format.md.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "runtime/format/model_generated.h"

namespace knap {

inline constexpr std::array<char, 4> kMagic = {'K', 'N', 'A', 'P'};
inline constexpr uint32_t kFormatVersion = 2;

struct Header {
  std::array<char, 4> magic = kMagic;
  uint32_t version = kFormatVersion;
  uint32_t checksum = 0;  // of everything after this field
  uint32_t reserved = 0;
  uint64_t file_bytes = 0;
  uint64_t program_bytes = 0;  // the FlatBuffer, which follows the header
  uint64_t constants_offset = 0;
  std::array<uint64_t, 3> padding{};
};
static_assert(sizeof(Header) == 64 && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

// CRC-32, as in zlib.
uint32_t crc32(std::span<const std::byte> bytes);
uint32_t file_checksum(std::span<const std::byte> file);

// Checks what the first bytes can tell: those of a Header, or all of a shorter file.
Header read_header(std::span<const std::byte> start, uint64_t file_bytes);

struct Container {
  fb::ModelT model;
  std::span<const std::byte> constants;
  uint64_t fingerprint;  // of the size and the checksum
};

// Checks the header, the checksum and the FlatBuffer's structure, but not yet its meaning.
// `file` starts on a 64-byte boundary. An earlier format comes out as the present one.
Container open_container(std::span<const std::byte> file);

}  // namespace knap
