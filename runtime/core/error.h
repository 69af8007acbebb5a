// The one exception type inside Knapper. The C API turns it into a status and a message.
#pragma once

#include <concepts>
#include <stdexcept>
#include <string>
#include <string_view>

#include "knapper/knapper.h"
#include "support/printable.h"

namespace knap {

class Error : public std::runtime_error {
 public:
  // A message whose line breaks are meant. The names in it have been through printable().
  struct Lines {
    std::string text;
  };

  // The message becomes one printable line, whatever the names in it hold.
  explicit Error(const std::string& message, knap_status status = KNAP_ERROR_MODEL)
      : Error(Lines{printable(message)}, status) {}
  explicit Error(const Lines& message, knap_status status = KNAP_ERROR_MODEL)
      : std::runtime_error(message.text), status_(status) {}
  knap_status status() const { return status_; }

 private:
  knap_status status_;
};

inline std::string to_text(std::string_view text) { return std::string(text); }
std::string to_text(std::integral auto number) { return std::to_string(number); }

// Joins anything that has a to_text(). The runtime does without a formatting library.
template <class... Parts>
std::string join_text(const Parts&... parts) {
  std::string text;
  ((text += to_text(parts)), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::noinline, gnu::cold]] void fail(knap_status status, const Parts&... parts) {
  throw Error(join_text(parts...), status);
}

// For what a model may get wrong. The message is only built on failure.
template <class... Parts>
void require(bool holds, const Parts&... parts) {
  if (!holds) fail<std::decay_t<const Parts&>...>(KNAP_ERROR_MODEL, parts...);
}

// Runs `body`, and puts `context()` in front of the message of an Error from it.
template <class Context, class Body>
decltype(auto) in_context(const Context& context, const Body& body) {
  try {
    return body();
  } catch (const Error& error) {
    throw Error(Error::Lines{printable(context()) + ": " + error.what()}, error.status());
  }
}

}  // namespace knap
