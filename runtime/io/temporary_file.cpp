#include "runtime/io/temporary_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "runtime/core/error.h"

namespace knap::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTemporaryStart = ".knapper-", kTemporaryEnd = ".tmp";

fs::path temporary_name_in(const fs::path& folder) {
  std::random_device random;
  return folder / join_text(kTemporaryStart, uint64_t{random()} << 32 | random(), kTemporaryEnd);
}

bool is_temporary_name(std::string_view name) {
  return name.starts_with(kTemporaryStart) && name.ends_with(kTemporaryEnd) &&
         name.find_first_not_of("0123456789", kTemporaryStart.size()) ==
             name.size() - kTemporaryEnd.size();
}

// A writer holds its file's lock for as long as it lives.
void remove_abandoned(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (!is_temporary_name(entry->path().filename().native())) continue;
    const Descriptor file(
        open(entry->path().c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (file && flock(file.get(), LOCK_EX | LOCK_NB) == 0) unlink(entry->path().c_str());
  }
}

std::string path_of_descriptor(int descriptor) { return join_text("/proc/self/fd/", descriptor); }

}  // namespace

TemporaryFile::TemporaryFile(fs::path target) : target_(std::move(target)) {
  remove_abandoned(target_.parent_path());
  if (!open_unnamed()) open_named();
}

TemporaryFile::~TemporaryFile() {
  if (!name_.empty()) unlink(name_.c_str());
}

bool TemporaryFile::open_unnamed() {
  file_.emplace(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666));
  // Without /proc it could not be given a name.
  if (!*file_ || access(path_of_descriptor(descriptor()).c_str(), F_OK) != 0) return false;
  flock(descriptor(), LOCK_EX);
  return true;
}

void TemporaryFile::open_named() {
  // Until it is locked, another process may take it for abandoned.
  do {
    name_ = temporary_name_in(target_.parent_path());
    file_.emplace(open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!*file_) return name_.clear();
  } while (flock(descriptor(), LOCK_EX) == 0 && access(name_.c_str(), F_OK) != 0 &&
           errno == ENOENT);
}

bool TemporaryFile::link_as(const fs::path& path) const {
  return linkat(AT_FDCWD, path_of_descriptor(descriptor()).c_str(), AT_FDCWD, path.c_str(),
                AT_SYMLINK_FOLLOW) == 0;
}

bool TemporaryFile::commit() {
  if (fsync(descriptor()) != 0) return false;
  if (name_.empty()) {
    if (link_as(target_)) return true;
    // Only a rename replaces a file.
    fs::path name = temporary_name_in(target_.parent_path());
    if (!link_as(name)) return false;
    name_ = std::move(name);
  }
  if (std::rename(name_.c_str(), target_.c_str()) != 0) return false;
  name_.clear();
  return true;
}

}  // namespace knap::io
