#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "support/descriptor.h"

namespace knap {

// A file that is open for reading. Errors give the cause; the caller names the file.
class RegularFile {
 public:
  explicit RegularFile(const std::string& path);

  int descriptor() const { return file_.get(); }
  // When it was opened.
  int64_t size() const { return size_; }
  // From the file's start. Throws if the file has shrunk.
  void read_into(std::span<std::byte> bytes) const;

 private:
  Descriptor file_;
  int64_t size_ = 0;
};

}  // namespace knap
