#include "apps/yolov5/console.hpp"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <stdexcept>

#include "apps/yolov5/pace.hpp"
#include "support/printable.h"

namespace yolov5 {
namespace {

constexpr double kSecondsBetweenLogLines = 5;

bool status_shown = false;

void erase_status() {
  if (status_shown) dprintf(STDERR_FILENO, "\r\x1B[K");
  status_shown = false;
}

}  // namespace

void print_result(const std::string& text) {
  erase_status();
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) != 0)
    throw std::runtime_error(std::string("cannot print the result: ") + std::strerror(errno));
}

void print_message(const std::string& line) {
  erase_status();
  dprintf(STDERR_FILENO, "%s\n", knap::printable(line).c_str());
}

void show_status(const std::string& line) {
  static double last_logged = steady_seconds();
  if (isatty(STDERR_FILENO)) {
    dprintf(STDERR_FILENO, "\r%s\x1B[K", line.c_str());
    status_shown = true;
  } else if (steady_seconds() - last_logged >= kSecondsBetweenLogLines) {
    last_logged = steady_seconds();
    print_message(line);
  }
}

}  // namespace yolov5
