#include "runtime/io/write_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "runtime/core/descriptor.h"
#include "runtime/core/error.h"
#include "runtime/io/temporary_file.h"

namespace knap::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const std::string& path, int cause) {
  fail(KNAP_ERROR_FILE, path, ": cannot write it (", std::strerror(cause), "); ",
       cause == ENOSPC || cause == EDQUOT || cause == EFBIG
           ? "free some space"
           : "choose a file in a folder that exists and is writable");
}

// Holds off Ctrl-C and the like, which could leave a temporary file behind.
class Uninterrupted {
 public:
  Uninterrupted() {
    sigset_t held;
    sigemptyset(&held);
    for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGXFSZ}) sigaddset(&held, signal);
    pthread_sigmask(SIG_BLOCK, &held, &before_);
  }
  ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_;
};

bool write_parts(int fd, const std::vector<std::span<const std::byte>>& parts) {
  for (std::span<const std::byte> rest : parts) {
    while (!rest.empty()) {
      const ssize_t written = write(fd, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) rest = rest.subspan(written);
    }
  }
  return true;
}

fs::path behind_links(const fs::path& path, int& links_left) {
  fs::path real;
  for (const fs::path& part : path) {
    if (part.empty() || part == ".") continue;
    real = part == ".." ? real.parent_path() : real / part;
    std::error_code no_link;
    const fs::path link = fs::read_symlink(real, no_link);
    if (!no_link && --links_left >= 0) real = behind_links(real.parent_path() / link, links_left);
  }
  return real;
}

}  // namespace

std::string destination_of(const std::string& path) {
  int links_left = 40;  // as in Linux
  std::error_code error;
  const fs::path real = behind_links(fs::absolute(path, error), links_left);
  if (error || links_left < 0) fail_to_write(path, error ? error.value() : ELOOP);
  return real;
}

void check_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored) || path.ends_with('/')) fail_to_write(path, EISDIR);
  const fs::path checked =
      fs::exists(path, ignored) ? fs::path(path) : fs::path(destination_of(path)).parent_path();
  if (access(checked.c_str(), W_OK) != 0) fail_to_write(path, errno);
}

void write_file(const std::string& path, const std::vector<std::span<const std::byte>>& parts) {
  struct stat existing {};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    // A device or a pipe cannot be replaced.
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || !write_parts(file.get(), parts)) fail_to_write(path, errno);
    return;
  }
  const Uninterrupted uninterrupted;
  TemporaryFile file(destination_of(path));
  if (file.descriptor() < 0) fail_to_write(path, errno);
  if (exists) fchmod(file.descriptor(), existing.st_mode);
  if (!write_parts(file.descriptor(), parts) || !file.commit()) fail_to_write(path, errno);
}

}  // namespace knap::io
