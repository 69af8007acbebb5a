#include "support/temporary_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <random>

#include "support/file_error.h"
#include "support/paths.h"

namespace knap::io {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTemporaryStart = ".knapper-", kTemporaryEnd = ".tmp";

fs::path temporary_name_in(const fs::path& folder) {
  std::random_device random;
  const std::string number = std::to_string(uint64_t{random()} << 32 | random());
  return folder / std::string(kTemporaryStart).append(number).append(kTemporaryEnd);
}

bool is_temporary_name(std::string_view name) {
  return name.starts_with(kTemporaryStart) && name.ends_with(kTemporaryEnd) &&
         name.find_first_not_of("0123456789", kTemporaryStart.size()) ==
             name.size() - kTemporaryEnd.size();
}

std::string path_of_descriptor(int descriptor) {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

}  // namespace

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

TemporaryFile::TemporaryFile(std::string destination, IfKilled if_killed)
    : destination_(std::move(destination)), target_(destination_of(destination_)) {
  struct stat old {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  if (replaces) mode_ = old.st_mode & ALLPERMS;
  if (if_killed == IfKilled::kStays) {
    mode_ |= S_IRUSR | S_IWUSR;  // it is opened again by its name
    open_visible();
  } else if (!open_unnamed()) {
    open_hidden();
  }
  if (replaces) fchmod(descriptor(), mode_);  // whatever the umask
}

TemporaryFile::~TemporaryFile() {
  if (!name_.empty()) unlink(name_.c_str());
}

bool TemporaryFile::open_unnamed() {
  file_.emplace(open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode_));
  // Without /proc it could not be given a name.
  if (!*file_ || access(path_of_descriptor(descriptor()).c_str(), F_OK) != 0) return false;
  flock(descriptor(), LOCK_EX);
  return true;
}

// False if the name is taken.
bool TemporaryFile::open_as(fs::path name) {
  file_.emplace(open(name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode_));
  if (!*file_ && errno != EEXIST) fail_to_write(destination_, errno);
  if (*file_) name_ = std::move(name);
  return static_cast<bool>(*file_);
}

void TemporaryFile::open_hidden() {
  // Until it is locked, another process may take it for abandoned.
  const auto was_removed = [&] {
    return flock(descriptor(), LOCK_EX) == 0 && access(name_.c_str(), F_OK) != 0 && errno == ENOENT;
  };
  while (!open_as(temporary_name_in(target_.parent_path())) || was_removed()) continue;
}

void TemporaryFile::open_visible() {
  for (int number = 1;; ++number) {
    const fs::path name = target_.parent_path() /
                          ("unfinished-" + std::to_string(number) + extension_of(destination_));
    if (name != target_ && open_as(name)) return;
  }
}

bool TemporaryFile::link_as(const fs::path& path) const {
  return linkat(AT_FDCWD, path_of_descriptor(descriptor()).c_str(), AT_FDCWD, path.c_str(),
                AT_SYMLINK_FOLLOW) == 0;
}

void TemporaryFile::commit() {
  if (name_.empty()) {
    if (link_as(target_)) return;
    // Only a rename replaces a file.
    fs::path name = temporary_name_in(target_.parent_path());
    if (!link_as(name)) fail_to_write(destination_, errno);
    name_ = std::move(name);
  }
  if (std::rename(name_.c_str(), target_.c_str()) != 0) fail_to_write(destination_, errno);
  name_.clear();
}

}  // namespace knap::io
