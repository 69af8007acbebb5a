#pragma once

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>

#include "support/printable.h"

namespace knap::io {

// One printable line that starts with the file's path.
class FileError : public std::runtime_error {
 public:
  FileError(const std::string& path, const std::string& text)
      : std::runtime_error(printable(path + ": " + text)) {}
};

// `cause` is an errno.
[[noreturn]] inline void fail_to_write(const std::string& path, int cause) {
  const char* advice = cause == ENOSPC || cause == EDQUOT || cause == EFBIG
                           ? "free some space"
                           : "choose a file in a folder that exists and is writable";
  throw FileError(path, std::string("cannot write it (") + std::strerror(cause) + "); " + advice);
}

}  // namespace knap::io
