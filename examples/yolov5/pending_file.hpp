#pragma once

#include <stdexcept>
#include <string>

namespace yolov5 {

// A file that is written beside its destination, and takes that place only once it is whole.
class PendingFile {
 public:
  // Throws unless the destination can be written.
  explicit PendingFile(std::string destination);
  ~PendingFile();
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;

  // Absolute, with the destination's extension. The file exists.
  const std::string& path() const { return path_; }
  void commit();

  // An error that names the destination.
  std::runtime_error failure(const std::string& cause) const;

 private:
  std::string destination_;
  std::string target_;  // where the destination's links lead
  std::string path_;
};

}  // namespace yolov5
