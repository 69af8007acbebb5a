#include "runtime/vision/yolo/names.h"

#include <charconv>
#include <map>
#include <optional>

namespace knap::vision {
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

std::optional<size_t> take_key(std::string_view& text) {
  const bool quoted = take(text, "\"") || take(text, "'");
  size_t key = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), key);
  text.remove_prefix(end - text.begin());
  if (error != std::errc{} || (quoted && !take(text, "\"") && !take(text, "'")))
    return std::nullopt;
  return take(text, ":") ? std::optional(key) : std::nullopt;
}

// Half of a surrogate pair becomes U+FFFD.
std::string utf8_of(const std::u16string& units) {
  std::string bytes;
  for (size_t i = 0; i < units.size(); ++i) {
    uint32_t code = units[i];
    if ((code & 0xFC00) == 0xD800 && (units[i + 1] & 0xFC00) == 0xDC00)
      code = 0x10000 + ((code & 0x3FF) << 10 | (units[++i] & 0x3FF));
    if (code >= 0xD800 && code < 0xE000) code = 0xFFFD;
    constexpr uint32_t kLeads[] = {0, 0xC0, 0xE0, 0xF0};
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    bytes += static_cast<char>(kLeads[more] | code >> (6 * more));
    while (more-- > 0) bytes += static_cast<char>(0x80 | (code >> (6 * more) & 0x3F));
  }
  return bytes;
}

// A run of \xA0 and \u732B, as UTF-8. Python writes spaces other than ASCII's so, and JSON may
// write all that is not ASCII so.
std::string take_escaped_characters(std::string_view& text) {
  std::u16string units;
  while (text.starts_with("\\u") || text.starts_with("\\x")) {
    const size_t length = text[1] == 'u' ? 6 : 4;
    uint16_t unit = 0;
    if (text.size() < length) break;
    if (std::from_chars(&text[2], text.data() + length, unit, 16).ptr != text.data() + length)
      break;
    units += unit < ' ' ? u' ' : unit;
    text.remove_prefix(length);
  }
  return utf8_of(units);
}

std::optional<std::string> take_quoted(std::string_view& text) {
  const char quote = take(text, "'") ? '\'' : take(text, "\"") ? '"' : '\0';
  if (!quote) return std::nullopt;
  std::string value;
  while (true) {
    value += take_escaped_characters(text);
    const std::string_view pair = text.substr(0, 2);
    if (pair.empty()) break;
    const bool escape = pair == "\\\\" || pair == "\\'" || pair == "\\\"" || pair == "\\/";
    text.remove_prefix(escape ? 2 : 1);
    if (pair[0] == quote) return value;
    value += pair[escape ? 1 : 0];
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> parse_names(std::string_view text) {
  const bool keyed = take(text, "{");
  if (!keyed && !take(text, "[")) return {};
  std::map<size_t, std::string> by_class;
  do {
    const auto key = keyed ? take_key(text) : by_class.size();
    const auto name = take_quoted(text);
    if (!key || !name) return {};
    by_class[*key] = *name;
  } while (take(text, ","));
  if (text != (keyed ? "}" : "]") || by_class.rbegin()->first != by_class.size() - 1) return {};
  std::vector<std::string> names;
  for (const auto& [id, name] : by_class) names.push_back(name);
  return names;
}

std::vector<std::string> coco_names() { return {std::begin(kCocoNames), std::end(kCocoNames)}; }

std::vector<int> parse_numbers(std::string_view text) {
  std::vector<int> numbers;
  if (!take(text, "[") && !take(text, "(")) return {};
  do {
    text = trim(text);
    const auto [end, error] = std::from_chars(text.begin(), text.end(), numbers.emplace_back());
    if (error != std::errc{}) return {};
    text.remove_prefix(end - text.begin());
  } while (take(text, ","));
  return numbers;
}

}  // namespace knap::vision
