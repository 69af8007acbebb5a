#include "runtime/format/container.h"

#include <cstring>
#include <string_view>

#include "runtime/core/buffer.h"
#include "runtime/core/error.h"
#include "runtime/format/fields.h"
#include "runtime/format/format_1.h"

namespace knap {
namespace {

constexpr int kSlices = 16;
constexpr const char* kDamaged = "it is damaged: the checksum does not match";
constexpr const char* kGetItAgain = "; copy it again, or compile the model again";

// Entry [k][b] is the remainder of byte b followed by k zero bytes.
// Worked out on first use, which keeps 16 KiB out of the library.
struct CrcTables {
  CrcTables() {
    for (uint32_t byte = 0; byte < 256; ++byte) {
      uint32_t crc = byte;
      for (auto& table : entries) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) != 0 ? 0xedb88320U : 0);
        table[byte] = crc;
      }
    }
  }

  std::array<std::array<uint32_t, 256>, kSlices> entries;
};

// The verifier lets lists of 8-byte numbers be misaligned, which ARMv7 faults on. It also lets
// tables share a list, so that a small file could unpack to any size.
void check_lists(const uint8_t* program, const flatbuffers::TypeTable& root, uint64_t room) {
  for_each_field(program, root, [&](const StoredField& field) {
    if (!field.is_list || field.count == 0) return;
    const uint64_t bytes = field.count * field.element_bytes;
    const bool aligned =
        field.type == flatbuffers::ET_SEQUENCE || (field.data - program) % field.element_bytes == 0;
    require(aligned && bytes <= room, "its program is malformed", kGetItAgain);
    room -= bytes;
  });
}

template <class Root>
typename Root::NativeTableType unpacked(const uint8_t* program, uint64_t bytes) {
  // A table takes at least 8 bytes, so more visits than that mean tables shared to blow up the
  // copy.
  const auto max_tables = static_cast<flatbuffers::uoffset_t>(bytes / 8);
  flatbuffers::Verifier verifier(program, bytes, 16, max_tables);
  require(verifier.VerifyBuffer<Root>(fb::ModelIdentifier()), "its program is malformed",
          kGetItAgain);
  check_lists(program, *Root::MiniReflectTypeTable(), bytes);
  typename Root::NativeTableType root;
  flatbuffers::GetRoot<Root>(program)->UnPackTo(&root);
  return root;
}

}  // namespace

uint32_t crc32(std::span<const std::byte> bytes) {
  static const CrcTables kTables;
  uint32_t crc = ~0U;
  const auto* next = reinterpret_cast<const uint8_t*>(bytes.data());
  size_t left = bytes.size();
  for (; left >= kSlices; left -= kSlices, next += kSlices) {
    uint32_t folded = 0;
#pragma GCC unroll 16
    for (int i = kSlices - 1; i >= 0; --i) {
      const uint32_t carried = i < 4 ? (crc >> (8 * i)) & 0xff : 0;
      folded ^= kTables.entries[kSlices - 1 - i][next[i] ^ carried];
    }
    crc = folded;
  }
  for (; left > 0; --left) crc = (crc >> 8) ^ kTables.entries[0][(crc ^ *next++) & 0xff];
  return ~crc;
}

uint32_t file_checksum(std::span<const std::byte> file) {
  return crc32(file.subspan(offsetof(Header, reserved)));
}

Header read_header(std::span<const std::byte> start, uint64_t file_bytes) {
  const std::string_view text(reinterpret_cast<const char*>(start.data()), start.size());
  require(!start.empty(), "it is empty", kGetItAgain);
  require(!text.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer, not the model; run `git lfs pull`");
  require(
      !text.starts_with("RKNN"),
      "it is a .rknn file from Rockchip's toolkit, which Knapper cannot read; compile the ONNX "
      "model that it was made from, with `knapper compile MODEL.onnx -o MODEL.knap` or with its "
      "conversion script and `from knapper.rknn import RKNN`");
  require(text.starts_with(std::string_view(kMagic.data(), kMagic.size())),
          "it is not a .knap file; make one with `knapper compile MODEL.onnx -o MODEL.knap`");
  require(start.size() >= sizeof(Header), "it is truncated", kGetItAgain);
  Header header;
  std::memcpy(&header, start.data(), sizeof header);
  if (header.version > kFormatVersion) {
    fail(KNAP_ERROR_VERSION, "it is in format ", header.version,
         " and this runtime reads up to format ", kFormatVersion,
         "; update the runtime, or compile the model with this release");
  }
  require(header.file_bytes <= file_bytes, "it is truncated: ", file_bytes, " of ",
          header.file_bytes, " bytes", kGetItAgain);
  require(header.version > 0 && header.file_bytes == file_bytes, kDamaged, kGetItAgain);
  return header;
}

Container open_container(std::span<const std::byte> file) {
  const Header header = read_header(file, file.size());
  require(header.checksum == file_checksum(file), kDamaged, kGetItAgain);
  require(header.constants_offset >= sizeof header && header.constants_offset <= file.size() &&
              header.constants_offset % kAlignment == 0 &&
              header.program_bytes <= header.constants_offset - sizeof header &&
              header.program_bytes < FLATBUFFERS_MAX_BUFFER_SIZE,
          "its header is malformed", kGetItAgain);
  const auto* program = reinterpret_cast<const uint8_t*>(file.data()) + sizeof header;
  return {header.version == 1 ? migrated(unpacked<fb::Format1Model>(program, header.program_bytes))
                              : unpacked<fb::Model>(program, header.program_bytes),
          file.subspan(header.constants_offset), header.file_bytes << 32 | header.checksum};
}

}  // namespace knap
