#include "support/file_guard.h"

#include <sys/stat.h>

#include "support/file_error.h"
#include "support/paths.h"

namespace knap::io {

FileGuard::FileGuard(const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) protect(input);
}

void FileGuard::protect(const std::string& input) {
  struct stat file {};
  if (stat(input.c_str(), &file) == 0)
    taken_.emplace(Identity{file.st_dev, file.st_ino, ""}, "the input " + input);
}

void FileGuard::claim(const std::string& output, const std::string& flag) {
  if (output.empty()) return;
  struct stat file {};
  // Devices and pipes are written to, not replaced.
  if (stat(output.c_str(), &file) == 0 && !S_ISREG(file.st_mode)) return;
  std::filesystem::path existing = destination_of(output);
  std::string rest;
  for (; stat(existing.c_str(), &file) != 0 && existing.has_relative_path();
       existing = existing.parent_path())
    rest.insert(0, "/" + existing.filename().string());
  const auto [place, is_free] = taken_.emplace(Identity{file.st_dev, file.st_ino, rest},
                                               output + ", which " + flag + " writes");
  if (!is_free) {
    throw FileError(
        output, "the output would replace " + place->second + "; give " + flag + " another name");
  }
}

}  // namespace knap::io
