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
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  if (!on_terminal && done < total) return;
  // Not fmt::print, which throws: the work goes on if nobody can be told of it.
  const std::string bar =
      fmt::format("{}{} [{:<{}}] {}/{}", on_terminal ? "\r" : "", printable(task),
                  std::string(kWidth * done / total, '#'), kWidth, done, total);
  std::fputs(bar.c_str(), stderr);
  bar_open_ = true;
  if (done == total) end_bar();
}

}  // namespace knap::tools
