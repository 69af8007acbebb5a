#include "examples/yolov5/paths.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <set>
#include <stdexcept>

namespace yolov5 {

namespace fs = std::filesystem;

std::string extension_of(const std::string& path) {
  std::string extension = fs::path(path).extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

bool has_picture_extension(const std::string& path) {
  constexpr std::array kExtensions = {".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff"};
  return std::ranges::find(kExtensions, extension_of(path)) != kExtensions.end();
}

std::vector<std::string> list_pictures(const std::string& folder) {
  std::vector<std::string> pictures;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "lost+found") {
      entry.disable_recursion_pending();
    } else if (has_picture_extension(name) && !entry->is_directory() && !entry->is_other()) {
      pictures.push_back(entry->path());
    }
  }
  // Numbers count by their value, so that frame9 comes before frame10.
  std::ranges::sort(pictures, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return pictures;
}

void check_apart(std::span<const std::string> inputs, std::span<const std::string> outputs) {
  std::set<std::pair<dev_t, ino_t>> files;
  struct stat file {};
  for (const std::string& input : inputs) {
    if (stat(input.c_str(), &file) == 0) files.emplace(file.st_dev, file.st_ino);
  }
  for (const std::string& output : outputs) {
    if (stat(output.c_str(), &file) == 0 && files.contains({file.st_dev, file.st_ino}))
      throw std::runtime_error(output + ": the output would replace an input; write it elsewhere");
  }
}

}  // namespace yolov5
