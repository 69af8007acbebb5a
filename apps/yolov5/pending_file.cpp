#include "apps/yolov5/pending_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <utility>

#include "apps/yolov5/paths.hpp"

namespace yolov5 {

namespace fs = std::filesystem;

void PendingFile::take_free_name(const auto& make) {
  for (int number = 1;; ++number) {
    std::string name = fs::path(target_).parent_path() /
                       ("unfinished-" + std::to_string(number) + extension_of(destination_));
    if (name == target_) continue;
    if (make(name.c_str())) {
      path_ = std::move(name);
      has_name_ = true;
      return;
    }
    if (errno != EEXIST) throw failure(std::strerror(errno));
  }
}

PendingFile::PendingFile(std::string destination, IfKilled if_killed)
    : destination_(std::move(destination)), target_(destination_of(destination_)) {
  std::error_code error;
  const fs::file_status old = fs::status(target_, error);
  if (fs::exists(old)) {
    if (!fs::is_regular_file(old)) throw failure("it is not a regular file");
    if (access(target_.c_str(), W_OK) != 0) throw failure(std::strerror(errno));
  }
  const mode_t mode = fs::exists(old) ? static_cast<mode_t>(old.permissions()) | S_IRUSR : 0666;
  if (if_killed == IfKilled::kVanishes && make_unnamed(mode)) return;
  take_free_name([&](const char* name) {
    const int file = open(name, O_WRONLY | O_CREAT | O_EXCL, mode);
    return file >= 0 && close(file) == 0;
  });
}

PendingFile::~PendingFile() {
  if (has_name_) unlink(path_.c_str());
  if (unnamed_ >= 0) close(unnamed_);
}

bool PendingFile::make_unnamed(mode_t mode) {
  unnamed_ = open(fs::path(target_).parent_path().c_str(), O_TMPFILE | O_WRONLY, mode);
  path_ = "/proc/self/fd/" + std::to_string(unnamed_);
  return access(path_.c_str(), W_OK) == 0;
}

void PendingFile::commit() {
  if (!has_name_) {
    const auto link_as = [&](const char* name) {
      return linkat(AT_FDCWD, path_.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(target_.c_str())) return;
    take_free_name(link_as);  // only a rename replaces a file
  }
  if (std::rename(path_.c_str(), target_.c_str()) != 0) throw failure(std::strerror(errno));
  has_name_ = false;
}

std::runtime_error PendingFile::failure(const std::string& cause) const {
  return std::runtime_error(destination_ + ": " + cause +
                            "; name a file that you can write, on a disk with room");
}

}  // namespace yolov5
