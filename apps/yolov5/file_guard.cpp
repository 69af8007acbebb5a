#include "apps/yolov5/file_guard.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <stdexcept>

#include "apps/yolov5/paths.hpp"

namespace yolov5 {

void FileGuard::protect(const std::string& input) {
  struct stat file {};
  if (stat(input.c_str(), &file) == 0)
    taken_.emplace(Identity{file.st_dev, file.st_ino, ""}, "an input, " + input);
}

void FileGuard::claim(const std::string& output) {
  if (output.empty()) return;
  struct stat file {};
  // Devices and pipes are never replaced.
  if (stat(output.c_str(), &file) == 0 && !S_ISREG(file.st_mode)) return;
  std::filesystem::path existing = destination_of(output);
  std::string rest;
  for (; stat(existing.c_str(), &file) != 0 && existing.has_relative_path();
       existing = existing.parent_path())
    rest.insert(0, "/" + existing.filename().string());
  const auto [place, is_free] =
      taken_.emplace(Identity{file.st_dev, file.st_ino, rest}, "another output, " + output);
  if (!is_free) {
    throw std::runtime_error(output + ": the output would replace " + place->second +
                             "; write it elsewhere");
  }
}

}  // namespace yolov5
