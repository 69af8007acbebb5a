#include "runtime/core/regular_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"

namespace knap {

// Without O_NONBLOCK, opening a pipe would wait for a writer.
RegularFile::RegularFile(const std::string& path)
    : file_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) {
    fail(KNAP_ERROR_FILE, "cannot open it (", std::strerror(errno),
         "); check the path and its permissions");
  }
  if (!S_ISREG(status.st_mode)) {
    fail(KNAP_ERROR_FILE, "it is a ", S_ISDIR(status.st_mode) ? "folder" : "pipe or device",
         "; give the path of a regular file");
  }
  size_ = status.st_size;
}

void RegularFile::read_into(std::span<std::byte> bytes) const {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count =
        pread(file_.get(), &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail(KNAP_ERROR_FILE, "cannot read it (", std::strerror(errno), ")");
    if (count == 0) fail(KNAP_ERROR_FILE, "it shrank while it was read; wait until it is written");
    done += count;
  }
}

}  // namespace knap
