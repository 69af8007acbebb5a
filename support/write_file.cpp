#include "support/write_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>

#include "support/file_error.h"
#include "support/paths.h"
#include "support/temporary_file.h"

namespace knap::io {
namespace {

namespace fs = std::filesystem;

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

}  // namespace

void check_writable(const std::string& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored) || path.ends_with('/')) fail_to_write(path, EISDIR);
  const fs::path checked =
      fs::exists(path, ignored) ? fs::path(path) : fs::path(destination_of(path)).parent_path();
  if (access(checked.c_str(), W_OK) != 0) fail_to_write(path, errno);
}

void write_file(const std::string& path, const std::vector<std::span<const std::byte>>& parts,
                Writing writing) {
  struct stat existing {};
  if (stat(path.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode)) {
    // A device or a pipe cannot be replaced.
    const Descriptor file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (!file || !write_parts(file.get(), parts)) fail_to_write(path, errno);
    return;
  }
  const bool thorough = writing == Writing::kThorough;
  const Uninterrupted uninterrupted;
  if (thorough) remove_abandoned(fs::path(destination_of(path)).parent_path());
  TemporaryFile file(path, TemporaryFile::IfKilled::kVanishes);
  if (!write_parts(file.descriptor(), parts) || (thorough && fsync(file.descriptor()) != 0))
    fail_to_write(path, errno);
  file.commit();
}

}  // namespace knap::io
