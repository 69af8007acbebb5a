#include "tools/common/console.h"

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "runtime/core/error.h"
#include "support/descriptor.h"
#include "tools/common/json.h"

namespace knap::tools {
namespace {

// What whoever started the command wants to happen when the result's reader leaves.
void (*on_broken_pipe)(int) = SIG_IGN;
std::FILE* json_messages = nullptr;

std::string printable_lines(std::string_view text) {
  std::string result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

void print_json(const std::string& kind, const std::string& text) {
  const Json message = {{"kind", kind}, {"text", text}};
  std::fputs((message.dump(-1, ' ', true) + "\n").c_str(), json_messages);
  std::fflush(json_messages);
}

// `text` is printable already.
void deliver_message(const std::string& text) {
  if (!messages_are_json()) {
    std::fputs((text + "\n").c_str(), stderr);
    return;
  }
  for (const std::string kind : {"note", "warning", "error"}) {
    if (text.starts_with(kind + ": ")) return print_json(kind, text.substr(kind.size() + 2));
  }
  print_json("progress", text);
}

// It allocates nothing.
void report_lack_of_memory() {
  std::fprintf(messages_are_json() ? json_messages : stderr,
               messages_are_json() ? "{\"kind\":\"error\",\"text\":\"%s\"}\n" : "error: %s\n",
               "out of memory; free some, or use a smaller model or input size");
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

void print_message(const std::string& text) { deliver_message(printable(text)); }

bool messages_are_json() { return json_messages != nullptr; }

void print_files_read(const std::vector<std::string>& paths) {
  if (!messages_are_json()) return;
  for (const std::string& path : paths) {
    std::string text;
    for (const unsigned char byte : path) {
      if (byte >= 0x80) text += static_cast<char>(0xc0 | byte >> 6);
      text += static_cast<char>(byte & (byte >= 0x80 ? 0xbf : 0x7f));
    }
    print_json("file_read", text);
  }
}

int run_command(FunctionRef<int()> command) {
  occupy_closed_streams();
  if (const char* number = std::getenv("KNAPPER_JSON_FD"))
    json_messages = fdopen(std::atoi(number), "w");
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
    report_lack_of_memory();
  } catch (const Error& error) {
    deliver_message("error: " + printable_lines(error.what()));
  } catch (const std::exception& error) {
    print_message(std::string("error: ") + error.what());
  }
  return kFailed;
}

}  // namespace knap::tools
