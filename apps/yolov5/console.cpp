#include "apps/yolov5/console.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

#include "apps/yolov5/pace.hpp"
#include "apps/yolov5/printable.hpp"

namespace yolov5 {
namespace {

constexpr double kSecondsBetweenLogLines = 5;

int messages = STDERR_FILENO;
int complaints = -1;
bool status_shown = false;

void erase_status() {
  if (status_shown) dprintf(messages, "\r\x1B[K");
  status_shown = false;
}

}  // namespace

void silence_libraries() {
  // A closed stream's number would go to the next file opened, and its text into that file.
  for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
  if (std::getenv("OPENCV_LOG_LEVEL") != nullptr) return;
  // With either of these, OpenCV prints FFmpeg's log on stdout.
  unsetenv("OPENCV_FFMPEG_DEBUG");
  unsetenv("OPENCV_FFMPEG_LOGLEVEL");
  // Once the pipe is full, further text is lost.
  int ends[2];
  if (pipe2(ends, O_NONBLOCK) != 0) return;
  complaints = ends[0];
  messages = dup(STDERR_FILENO);
  dup2(ends[1], STDERR_FILENO);
  close(ends[1]);
}

bool libraries_complained() {
  char text[4096];
  bool any = false;
  while (read(complaints, text, sizeof text) > 0) any = true;
  return any;
}

void print_result(const std::string& text) {
  erase_status();
  if (std::fputs(text.c_str(), stdout) == EOF || std::fflush(stdout) != 0)
    throw std::runtime_error(std::string("cannot print the result: ") + std::strerror(errno));
}

void print_message(const std::string& line) {
  erase_status();
  dprintf(messages, "%s\n", printable(line).c_str());
}

void show_status(const std::string& line) {
  static double last_logged = steady_seconds();
  if (isatty(messages)) {
    dprintf(messages, "\r%s\x1B[K", line.c_str());
    status_shown = true;
  } else if (steady_seconds() - last_logged >= kSecondsBetweenLogLines) {
    last_logged = steady_seconds();
    print_message(line);
  }
}

}  // namespace yolov5
