#include "runtime/core/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstring>

#include "runtime/core/descriptor.h"
#include "runtime/core/error.h"

namespace knap {

MappedFile::MappedFile(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) {
    fail(KNAP_ERROR_FILE, "cannot open it (", std::strerror(errno),
         "); check the path and its permissions");
  }
  if (!S_ISREG(status.st_mode)) {
    fail(KNAP_ERROR_FILE, "it is a ", S_ISDIR(status.st_mode) ? "folder" : "pipe or device",
         "; give the path of a regular file");
  }
  if (status.st_size == 0) return;
  void* mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (mapping == MAP_FAILED) {
    fail(errno == ENOMEM ? KNAP_ERROR_MEMORY : KNAP_ERROR_FILE, "cannot map it (",
         std::strerror(errno), ")");
  }
  data_ = mapping;
  size_ = status.st_size;
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace knap
