#include "runtime/io/write_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "runtime/core/descriptor.h"
#include "runtime/core/error.h"

namespace knap::io {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const std::string& path, int cause) {
  fail(KNAP_ERROR_FILE, path, ": cannot write it (", std::strerror(cause), "); ",
       cause == ENOSPC || cause == EDQUOT || cause == EFBIG
           ? "free some space"
           : "choose a file in a folder that exists and is writable");
}

// Holds off Ctrl-C and the like, which would leave the temporary file behind.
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

bool write_parts(int fd, std::initializer_list<std::span<const std::byte>> parts) {
  for (std::span<const std::byte> rest : parts) {
    while (!rest.empty()) {
      const ssize_t written = write(fd, rest.data(), rest.size());
      if (written < 0 && errno != EINTR) return false;
      if (written > 0) rest = rest.subspan(written);
    }
  }
  return true;
}

// Behind any links, so that a link stays one.
fs::path real_path(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : real;
}

}  // namespace

void check_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored) || path.ends_with('/')) fail_to_write(path, EISDIR);
  const fs::path checked =
      fs::exists(path, ignored) ? fs::path(path) : real_path(path).parent_path();
  if (access(checked.c_str(), W_OK) != 0) fail_to_write(path, errno);
}

void write_file(const std::string& path, std::initializer_list<std::span<const std::byte>> parts) {
  struct stat existing {};
  const bool exists = stat(path.c_str(), &existing) == 0;
  if (exists && !S_ISREG(existing.st_mode)) {
    // A device or a pipe cannot be replaced.
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || !write_parts(file.get(), parts)) fail_to_write(path, errno);
    return;
  }
  const Uninterrupted uninterrupted;
  const fs::path target = real_path(path);
  const fs::path temporary = target.parent_path() / join_text(".knapper-", gettid(), ".tmp");
  const Descriptor file(
      open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666));
  if (file && exists) fchmod(file.get(), existing.st_mode);
  if (file && write_parts(file.get(), parts) && fsync(file.get()) == 0 &&
      rename(temporary.c_str(), target.c_str()) == 0)
    return;
  const int cause = errno;
  unlink(temporary.c_str());
  fail_to_write(path, cause);
}

}  // namespace knap::io
