#include "compiler/text.h"

#include <algorithm>
#include <cctype>
#include <numeric>
#include <string_view>
#include <tuple>

#include "support/printable.h"

namespace knap {
namespace {

constexpr size_t kMaxSuggestions = 3;
constexpr size_t kMaxComparedLength = 256;

size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const unsigned char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(b[j - 1]));
      const size_t replaced = diagonal + (same ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-./:=,+@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return text;
  if (printable(text) != text) {
    std::string escaped;
    for (const char c : text)
      escaped += c == '\'' || c == '\\' ? std::string{'\\', c} : std::string{c};
    return "$'" + printable(escaped) + "'";
  }
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

std::string joined(const std::vector<std::string>& parts, const std::string& separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) text += (i == 0 ? "" : separator) + parts[i];
  return text;
}

std::vector<std::string> similar_names(const std::string& name,
                                       const std::vector<std::string>& candidates) {
  std::vector<std::pair<size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    if (std::max(name.size(), candidate.size()) > kMaxComparedLength) continue;
    const size_t distance = edit_distance(name, candidate);
    // Exporters mostly rename by adding a prefix or a suffix.
    const bool nested = name.size() > 1 && candidate.find(name) != std::string::npos;
    if (nested || distance <= (name.size() + 2) / 3)
      ranked.emplace_back(nested ? 1 : 2 * distance, candidate);
  }
  std::ranges::sort(ranked, {}, [](const auto& entry) {
    return std::tuple(entry.first, entry.second.size(), entry.second);
  });
  std::vector<std::string> names;
  for (size_t i = 0; i < std::min(ranked.size(), kMaxSuggestions); ++i)
    names.push_back(ranked[i].second);
  return names;
}

}  // namespace knap
