#include "quantize/samples/sample_list.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <sstream>

#include "runtime/core/error.h"
#include "runtime/core/mapped_file.h"
#include "support/paths.h"

namespace knap::quantize {
namespace {

namespace fs = std::filesystem;

bool is_sample(const fs::path& path) {
  // The last four cannot be read. They are listed so that they get named, not skipped.
  constexpr std::array kExtensions = {".jpg",  ".jpeg", ".jfif", ".png",  ".bmp",
                                      ".webp", ".tif",  ".tiff", ".ppm",  ".pgm",
                                      ".npy",  ".heic", ".heif", ".avif", ".gif"};
  return std::ranges::count(kExtensions, io::extension_of(path)) > 0;
}

SampleList list_folder(const fs::path& folder, size_t input_count) {
  SampleList samples;
  for (const std::string& path : io::list_files(folder, is_sample))
    samples.emplace_back(input_count, path);
  require(!samples.empty(),
          "the folder holds no pictures (jpg, png, bmp, webp, tiff) or .npy files; "
          "put in 20 or more that are like the model's real input");
  std::ranges::sort(samples);
  return samples;
}

std::string trimmed(const std::string& line) {
  const size_t first = line.find_first_not_of(" \t");
  return first == std::string::npos ? ""
                                    : line.substr(first, line.find_last_not_of(" \t") + 1 - first);
}

SampleList list_lines(const fs::path& list, size_t input_count) {
  const MappedFile file(list);
  std::string text(reinterpret_cast<const char*>(file.bytes().data()), file.bytes().size());
  require(text.find('\0') == std::string::npos,
          "it is not UTF-8 text; give a folder, or a list of paths saved as UTF-8");
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::erase(text, '\r');
  std::ranges::replace(text, '\\', '/');
  SampleList samples;
  std::istringstream lines(text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    line = trimmed(line);
    if (line.empty() || line[0] == '#') continue;
    std::vector<std::string> paths;
    std::istringstream words(line);
    // With one input the whole line is the path, spaces and all.
    for (std::string word; words >> std::quoted(word);) paths.push_back(word);
    if (input_count == 1 && line[0] != '"') paths = {line};
    require(paths.size() == input_count, "line ", number, " has ", paths.size(),
            " path(s), but the model has ", input_count,
            " input(s); give one for each, and put quotes around a path with spaces");
    for (std::string& path : paths) {
      path = list.parent_path() / path;
      std::error_code ignored;
      require(fs::is_regular_file(path, ignored), "line ", number, ": there is no file '", path,
              "'; paths count from the list's folder");
    }
    samples.push_back(paths);
  }
  require(!samples.empty(), "the list is empty; put one path on each line");
  return samples;
}

}  // namespace

bool is_npy(const std::string& path) { return io::extension_of(path) == ".npy"; }

SampleList list_samples(const std::string& path, size_t input_count) {
  return in_context([&] { return "--calibration " + path; },
                    [&] {
                      try {
                        require(fs::exists(path),
                                "there is no such folder or list; check the path");
                        if (fs::is_directory(path)) return list_folder(path, input_count);
                        return is_sample(path) ? SampleList{std::vector(input_count, path)}
                                               : list_lines(path, input_count);
                      } catch (const fs::filesystem_error& error) {
                        fail(KNAP_ERROR_FILE, "cannot read '", error.path1().string(), "' (",
                             error.code().message(), ")");
                      }
                    });
}

}  // namespace knap::quantize
