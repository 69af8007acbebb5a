#pragma once

#include <cstring>

#include "runtime/core/buffer.h"
#include "runtime/format/container.h"

namespace knap::test {

// A copy with the right size and checksum in its header, so that a fuzzer gets past them.
inline Buffer sealed(const uint8_t* data, size_t size) {
  Buffer file(static_cast<int64_t>(size));
  std::copy_n(data, size, file.as<uint8_t>());
  if (size < sizeof(Header)) return file;
  file.as<Header>()->file_bytes = size;
  file.as<Header>()->checksum = file_checksum(file.bytes());
  return file;
}

}  // namespace knap::test
