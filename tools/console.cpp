#include "tools/console.h"

#include <fmt/core.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "runtime/core/error.h"

namespace knap::tools {
namespace {

std::string printable(const std::string& text) {
  std::string result;
  for (const unsigned char c : text) {
    result += (c < 0x20 && c != '\n') || c == 0x7f ? fmt::format("\\x{:02x}", c)
                                                   : std::string(1, static_cast<char>(c));
  }
  return result;
}

}  // namespace

void print_result(const std::string& text) {
  if (std::fputs(printable(text).c_str(), stdout) < 0 || std::fflush(stdout) != 0 ||
      std::ferror(stdout) != 0) {
    fail(KNAP_ERROR_FILE, "cannot write the result (", std::strerror(errno), ")");
  }
}

void print_message(const std::string& text) {
  std::fputs((printable(text) + "\n").c_str(), stderr);
}

int run_command(FunctionRef<int()> command) {
  // A file size limit then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int status = command();
    // The parser prints --help and --version by itself.
    if (status == 0) print_result("");
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory; free some, or use a smaller model or input size\n", stderr);
  } catch (const std::exception& error) {
    print_message(std::string("error: ") + error.what());
  }
  return kFailed;
}

}  // namespace knap::tools
