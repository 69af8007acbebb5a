#include "quantize/scheme/yaml_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>
#include <set>

#include "compiler/text.h"
#include "runtime/core/error.h"

namespace knap::quantize {
namespace {

// Beyond these a scale, or a product of two, leaves FP32.
constexpr float kLargestNumber = 1e30F;

// Always in quotes, so that no reader takes "1", "null" or "no" for anything but text.
std::string in_quotes(const std::string& text) {
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << text;
  // The emitter leaves these as they are, which other readers refuse or take for a line's end.
  static const std::map<std::string, std::string> escapes = {
      {"\x7f", "\\x7f"}, {"\u2028", "\\u2028"}, {"\u2029", "\\u2029"}};
  std::string quoted;
  for (std::string_view rest = emitter.c_str(); !rest.empty();) {
    const auto escape = std::ranges::find_if(
        escapes, [&](const auto& entry) { return rest.starts_with(entry.first); });
    quoted += escape == escapes.end() ? rest.substr(0, 1) : std::string_view(escape->second);
    rest.remove_prefix(escape == escapes.end() ? 1 : escape->first.size());
  }
  return quoted;
}

}  // namespace

std::string as_read_back(const std::string& name) { return YAML::Load(in_quotes(name)).Scalar(); }

std::string entry_line(const std::string& label, const std::string& value) {
  // YAML wants a key that is over 1024 long announced by a question mark.
  constexpr size_t kLongKey = 1000;
  const std::string key = in_quotes(label);
  return key.size() < kLongKey ? join_text("  ", key, ": ", value, "\n")
                               : join_text("  ? ", key, "\n  : ", value, "\n");
}

void for_entries(const YAML::Node& map, const std::string& what,
                 FunctionRef<void(const std::string& key, const YAML::Node& value)> take) {
  if (!map.IsDefined() || map.IsNull()) return;
  require(map.IsMap(), "line ", map.Mark().line + 1, ": each ", what,
          " needs a line of the form \"name\": value");
  std::set<std::string> seen;
  for (const auto& entry : map) {
    const std::string name = text_of(entry.first);
    in_context(
        [&] {
          return join_text("line ", entry.first.Mark().line + 1, ", ", what, " '", name, "'");
        },
        [&] {
          require(seen.insert(name).second, "it is given twice; keep one");
          take(name, entry.second);
        });
  }
}

std::string file_name_text(const std::string& name) {
  if (as_read_back(name) == name) return in_quotes(name);
  return "!!binary " + in_quotes(YAML::EncodeBase64(
                           reinterpret_cast<const unsigned char*>(name.data()), name.size()));
}

std::string file_name_in(const YAML::Node& node) {
  if (node.Tag() != "tag:yaml.org,2002:binary") return node.Scalar();
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(node.Scalar());
  return {bytes.begin(), bytes.end()};
}

std::string list_text(const std::vector<float>& numbers) {
  std::vector<std::string> words;
  for (const float number : numbers) {
    std::array<char, 64> text{};
    words.emplace_back(
        text.data(), std::to_chars(text.begin(), text.end(), number, std::chars_format::fixed).ptr);
  }
  return "[" + joined(words, ", ") + "]";
}

std::string text_of(const YAML::Node& node) {
  return node.IsDefined() && node.IsScalar() ? node.Scalar() : "";
}

std::vector<float> numbers_in(const YAML::Node& list) {
  require(list.IsSequence(), "it needs a list of numbers in brackets");
  std::vector<float> numbers;
  for (const YAML::Node& item : list) {
    const std::string text = text_of(item);
    const char* const end = text.data() + text.size();
    const auto parsed =
        std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, numbers.emplace_back());
    require(
        parsed.ec == std::errc() && parsed.ptr == end && std::abs(numbers.back()) <= kLargestNumber,
        "'", text, "' is not a number between -1e30 and 1e30");
  }
  return numbers;
}

}  // namespace knap::quantize
