#include "apps/yolov5/paths.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <stdexcept>

namespace yolov5 {
namespace {

namespace fs = std::filesystem;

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

std::string destination_of(const std::string& path) {
  int links_left = 40;  // as in Linux
  const fs::path real = behind_links(fs::absolute(path), links_left);
  if (links_left < 0)
    throw std::runtime_error(path + ": its links go in a circle; name another file");
  return real;
}

}  // namespace yolov5
