#pragma once

#include <sys/types.h>

#include <stdexcept>
#include <string>

namespace yolov5 {

// A file that is written beside its destination, and takes that place only once it is whole.
class PendingFile {
 public:
  enum class IfKilled {
    kVanishes,  // where the file system can hold a file without a name
    kStays      // as unfinished-N with the destination's extension, so that a recording is not lost
  };

  // Throws unless the destination can be written.
  PendingFile(std::string destination, IfKilled if_killed);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  // Absolute, and the file exists.
  const std::string& path() const { return path_; }
  void commit();

  // An error that names the destination.
  std::runtime_error failure(const std::string& cause) const;

 private:
  bool make_unnamed(mode_t mode);
  // `make` creates a file, or sets errno and gives false.
  void take_free_name(const auto& make);

  std::string destination_;
  std::string target_;  // where the destination's links lead
  std::string path_;
  int unnamed_ = -1;
  bool has_name_ = false;
};

}  // namespace yolov5
