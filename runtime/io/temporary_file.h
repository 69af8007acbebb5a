#pragma once

#include <filesystem>
#include <optional>

#include "runtime/core/descriptor.h"

namespace knap::io {

// A new file that nobody sees until it is whole. It has no name, so not even SIGKILL leaves it
// behind. It needs one for a moment to replace a file, and throughout on FAT and NFS; what a killed
// process leaves then is removed by the next that writes into the folder.
class TemporaryFile {
 public:
  // `target` is absolute. If this fails, descriptor() is negative and errno has the cause.
  explicit TemporaryFile(std::filesystem::path target);
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  int descriptor() const { return file_->get(); }
  // Puts it at the target. If false, errno has the cause.
  bool commit();

 private:
  bool open_unnamed();
  void open_named();
  bool link_as(const std::filesystem::path& path) const;

  std::filesystem::path target_;
  std::filesystem::path name_;  // empty while it has none
  std::optional<Descriptor> file_;
};

}  // namespace knap::io
