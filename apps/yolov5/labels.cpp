#include "apps/yolov5/labels.hpp"

#include <sstream>
#include <stdexcept>

#include "apps/yolov5/files.hpp"

namespace yolov5 {

std::vector<std::string> read_labels(const std::string& path) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF", kSpaces = " \t\r";
  const std::string text = read_file(path, "a text file with one class name a line");
  std::istringstream lines(
      text.substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  std::vector<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    line.erase(line.find_last_not_of(kSpaces) + 1);
    if (!line.empty()) names.push_back(line.substr(line.find_first_not_of(kSpaces)));
  }
  if (names.empty()) throw std::runtime_error(path + ": it holds no names; write one a line");
  return names;
}

}  // namespace yolov5
