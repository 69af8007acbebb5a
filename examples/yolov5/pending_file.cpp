#include "examples/yolov5/pending_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <utility>

#include "examples/yolov5/paths.hpp"

namespace yolov5 {

namespace fs = std::filesystem;

PendingFile::PendingFile(std::string destination) : destination_(std::move(destination)) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(fs::absolute(destination_), error);
  if (error) throw failure(error.message());
  target_ = target;
  const fs::file_status old = fs::status(target, error);
  if (fs::exists(old)) {
    if (!fs::is_regular_file(old)) throw failure("it is not a regular file");
    if (access(target_.c_str(), W_OK) != 0) throw failure(std::strerror(errno));
  }
  const mode_t mode = fs::exists(old) ? static_cast<mode_t>(old.permissions()) | S_IRUSR : 0666;
  // Not hidden, so that a recording can be found after a power cut.
  for (int number = 1;; ++number) {
    path_ = target.parent_path() /
            ("unfinished-" + std::to_string(number) + extension_of(destination_));
    const int file = open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL, mode);
    if (file >= 0) {
      close(file);
      if (path_ != target_) return;
      unlink(path_.c_str());
    } else if (errno != EEXIST) {
      throw failure(std::strerror(errno));
    }
  }
}

PendingFile::~PendingFile() {
  if (!path_.empty()) unlink(path_.c_str());
}

void PendingFile::commit() {
  if (std::rename(path_.c_str(), target_.c_str()) != 0) throw failure(std::strerror(errno));
  path_.clear();
}

std::runtime_error PendingFile::failure(const std::string& cause) const {
  return std::runtime_error(destination_ + ": " + cause +
                            "; name a file that you can write, on a disk with room");
}

}  // namespace yolov5
