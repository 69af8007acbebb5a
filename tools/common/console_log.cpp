#include "tools/common/console_log.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "support/printable.h"
#include "tools/common/console.h"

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
  const bool on_terminal = !messages_are_json() && isatty(STDERR_FILENO) != 0;
  if (!on_terminal && done < total) return;
  const std::string bar = fmt::format("{} [{:<{}}] {}/{}", printable(task),
                                      std::string(kWidth * done / total, '#'), kWidth, done, total);
  if (!on_terminal) return print_message(bar);
  // Not fmt::print, which throws: the work goes on if nobody can be told of it.
  std::fprintf(stderr, "\r%s", bar.c_str());
  bar_open_ = true;
  if (done == total) end_bar();
}

}  // namespace knap::tools
