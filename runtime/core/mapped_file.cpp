#include "runtime/core/mapped_file.h"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>

#include "runtime/core/error.h"
#include "runtime/core/regular_file.h"

namespace knap {

MappedFile::MappedFile(const std::string& path) {
  const RegularFile file(path);
  if (file.size() == 0) return;
  void* mapping = mmap(nullptr, file.size(), PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (mapping == MAP_FAILED) {
    fail(errno == ENOMEM ? KNAP_ERROR_MEMORY : KNAP_ERROR_FILE, "cannot map it (",
         std::strerror(errno), ")");
  }
  data_ = mapping;
  size_ = file.size();
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace knap
