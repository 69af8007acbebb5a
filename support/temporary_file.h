#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "support/descriptor.h"

namespace knap::io {

// A new file that is written beside its destination, and takes that place only once it is whole.
class TemporaryFile {
 public:
  enum class IfKilled {
    // It has no name, so not even SIGKILL leaves it behind. It needs a hidden one for a moment to
    // replace a file, and throughout on FAT and NFS.
    kVanishes,
    // As unfinished-N with the destination's extension, so that a recording is not lost.
    kStays
  };

  TemporaryFile(std::string destination, IfKilled if_killed);
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  int descriptor() const { return file_->get(); }
  // Absolute, or empty while it has none.
  const std::filesystem::path& name() const { return name_; }
  void commit();

 private:
  bool open_unnamed();
  bool open_as(std::filesystem::path name);
  void open_hidden();
  void open_visible();
  bool link_as(const std::filesystem::path& path) const;

  std::string destination_;
  std::filesystem::path target_;  // where the destination's links lead
  std::filesystem::path name_;
  mode_t mode_ = 0666;
  std::optional<Descriptor> file_;
};

// Removes the hidden files that killed writers have left.
void remove_abandoned(const std::filesystem::path& folder);

}  // namespace knap::io
