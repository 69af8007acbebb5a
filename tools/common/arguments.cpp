#include "tools/common/arguments.h"

#include <cctype>
#include <charconv>
#include <string_view>

#include "runtime/core/error.h"
#include "runtime/npu/chip.h"

namespace knap::tools {
namespace {

template <class Number>
std::vector<Number> parse_list(std::string_view text, std::string_view separators,
                               const std::string& complaint) {
  const auto skip = [&](std::string_view characters) {
    text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
  };
  text = text.substr(0, text.find_last_not_of(" ])") + 1);
  skip(" [(");
  std::vector<Number> numbers;
  while (!text.empty()) {
    const auto [end, error] =
        std::from_chars(text.data(), text.data() + text.size(), numbers.emplace_back());
    text.remove_prefix(end - text.data());
    const bool separated =
        text.empty() || text[0] == ' ' || separators.find(text[0]) != std::string_view::npos;
    if (error != std::errc() || !separated) throw UsageError(complaint);
    skip(" ");
    if (!text.empty() && separators.find(text[0]) != std::string_view::npos) text.remove_prefix(1);
    skip(" ");
  }
  return numbers;
}

}  // namespace

std::pair<std::string, std::string> split_assignment(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) return {"", text};
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::string parse_target(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const npu::Chip* chip = npu::find_chip(text);
  return chip == nullptr ? text : std::string(chip->name);
}

Shape parse_shape(const std::string& flag, const std::string& text) {
  if (text == "scalar") return {};
  const std::string complaint =
      join_text(flag, ": '", text, "' is not a shape; write sizes of 0 or more, as in 1x3x640x640");
  const std::vector<int64_t> dims = parse_list<int64_t>(text, "xX,*", complaint);
  if (std::ranges::any_of(dims, [](int64_t dim) { return dim < 0; })) throw UsageError(complaint);
  return in_context([&] { return flag; }, [&] { return Shape(dims); });
}

std::vector<double> parse_numbers(const std::string& flag, const std::string& text) {
  return parse_list<double>(
      text, ",",
      join_text(flag, ": '", text, "' is not a list of numbers; write it as in 0,0.5,1"));
}

}  // namespace knap::tools
