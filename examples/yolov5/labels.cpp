#include "examples/yolov5/labels.hpp"

#include <fmt/core.h>

#include <iterator>
#include <optional>
#include <sstream>
#include <stdexcept>

#include "examples/yolov5/files.hpp"

namespace yolov5 {
namespace {

// clang-format off
constexpr const char* kCocoNames[] = {
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat",
    "traffic light", "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog",
    "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe", "backpack", "umbrella",
    "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard", "sports ball", "kite",
    "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange",
    "broccoli", "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant",
    "bed", "dining table", "toilet", "tv", "laptop", "mouse", "remote", "keyboard", "cell phone",
    "microwave", "oven", "toaster", "sink", "refrigerator", "book", "clock", "vase", "scissors",
    "teddy bear", "hair drier", "toothbrush",
};
// clang-format on

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpaces);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpaces) + 1 - first);
}

// The take functions remove what they recognise from the front of `text`.
bool take(std::string_view& text, std::string_view token) {
  text = trim(text);
  if (!text.starts_with(token)) return false;
  text.remove_prefix(token.size());
  return true;
}

bool take_key(std::string_view& text, size_t index) {
  return (take(text, std::to_string(index)) || take(text, fmt::format("\"{}\"", index))) &&
         take(text, ":");
}

std::optional<std::string> take_quoted(std::string_view& text) {
  const char quote = take(text, "'") ? '\'' : take(text, "\"") ? '"' : '\0';
  if (!quote) return std::nullopt;
  std::string value;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == quote) {
      text.remove_prefix(at + 1);
      return value;
    }
    const std::string_view pair = text.substr(at, 2);
    if (pair == "\\\\" || pair == "\\'" || pair == "\\\"") ++at;
    value += text[at];
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path, size_t class_count) {
  const std::string contents = read_file(path, "a text file with one class name a line");
  std::string_view text = contents;
  take(text, "\xEF\xBB\xBF");  // the byte order mark that Windows editors add
  std::istringstream lines{std::string(text)};
  std::vector<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    if (const std::string_view name = trim(line); !name.empty()) names.emplace_back(name);
  }
  if (names.size() != class_count) {
    throw std::runtime_error(fmt::format(
        "{}: the number of names is {}, but the model needs {}; write one class name a line", path,
        names.size(), class_count));
  }
  return names;
}

std::vector<std::string> parse_names(std::string_view text) {
  const bool keyed = take(text, "{");
  if (!keyed && !take(text, "[")) return {};
  std::vector<std::string> names;
  do {
    if (keyed && !take_key(text, names.size())) return {};
    const auto name = take_quoted(text);
    if (!name) return {};
    names.push_back(*name);
  } while (take(text, ","));
  if (text != (keyed ? "}" : "]")) return {};
  return names;
}

std::vector<std::string> default_labels(const char* metadata, size_t class_count) {
  if (auto names = parse_names(metadata ? metadata : ""); names.size() == class_count) return names;
  if (class_count == std::size(kCocoNames)) return {std::begin(kCocoNames), std::end(kCocoNames)};
  std::vector<std::string> numbers;
  for (size_t index = 0; index < class_count; ++index) numbers.push_back(std::to_string(index));
  return numbers;
}

}  // namespace yolov5
