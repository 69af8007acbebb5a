#include "tools/console_log.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "tools/console.h"

namespace knap::tools {

void ConsoleLog::end_bar() {
  if (std::exchange(bar_open_, false)) std::fputc('\n', stderr);
}

void ConsoleLog::note(const std::string& text) {
  end_bar();
  print_message("note: " + text);
}

void ConsoleLog::warn(const std::string& text) {
  end_bar();
  print_message("warning: " + text);
}

void ConsoleLog::progress(const std::string& task, size_t done, size_t total) {
  constexpr size_t kWidth = 32;
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  if (!on_terminal && done < total) return;
  fmt::print(stderr, "{}{} [{:<{}}] {}/{}", on_terminal ? "\r" : "", task,
             std::string(kWidth * done / total, '#'), kWidth, done, total);
  bar_open_ = true;
  if (done == total) end_bar();
}

}  // namespace knap::tools
