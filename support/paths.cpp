#include "support/paths.h"

#include <algorithm>
#include <cstring>

#include "support/file_error.h"

namespace knap::io {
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

std::string destination_of(const std::string& path) {
  int links_left = 40;  // as in Linux
  std::error_code error;
  const fs::path real = behind_links(fs::absolute(path, error), links_left);
  if (error || links_left < 0) fail_to_write(path, error ? error.value() : ELOOP);
  return real;
}

std::vector<std::string> list_files(const std::string& folder, bool (*wanted)(const fs::path&)) {
  std::vector<std::string> files;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    // Hidden files include the "._name.jpg" twins that macOS leaves behind.
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || name == "lost+found") {
      entry.disable_recursion_pending();
    } else if (wanted(entry->path()) && !entry->is_directory()) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return files;
}

}  // namespace knap::io
