#include "tools/common/console.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>

#include "runtime/core/error.h"

namespace knap::tools {
namespace {

// What whoever started the command wants to happen when the result's reader leaves.
void (*on_broken_pipe)(int) = SIG_IGN;

std::string printable_lines(std::string_view text) {
  std::string result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

// A closed stream's number would go to the next file opened, and its text into that file. Writing
// to the stand-in fails, as it did to the closed stream.
void occupy_closed_streams() {
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

void print_result(const std::string& text) {
  if (std::fputs(printable_lines(text).c_str(), stdout) >= 0 && std::fflush(stdout) == 0 &&
      std::ferror(stdout) == 0)
    return;
  const int cause = errno;
  if (cause == EPIPE) {
    std::signal(SIGPIPE, on_broken_pipe);
    std::raise(SIGPIPE);
  }
  fail(KNAP_ERROR_FILE, "cannot write the result (", std::strerror(cause), ")");
}

void print_message(const std::string& text) {
  std::fputs((printable(text) + "\n").c_str(), stderr);
}

int run_command(FunctionRef<int()> command) {
  occupy_closed_streams();
  // A file size limit then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  // The work goes on when the reader of its messages leaves.
  on_broken_pipe = std::signal(SIGPIPE, SIG_IGN);
  try {
    const int status = command();
    // The parser prints --help and --version by itself.
    if (status == 0) print_result("");
    return status;
  } catch (const std::bad_alloc&) {
    std::fputs("error: out of memory; free some, or use a smaller model or input size\n", stderr);
  } catch (const Error& error) {
    std::fputs(("error: " + printable_lines(error.what()) + "\n").c_str(), stderr);
  } catch (const std::exception& error) {
    print_message(std::string("error: ") + error.what());
  }
  return kFailed;
}

}  // namespace knap::tools
