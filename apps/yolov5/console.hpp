// Results go to stdout and messages to stderr. For the main thread only.
#pragma once

#include <string>

namespace yolov5 {

// Throws if the text can't be written.
void print_result(const std::string& text);
// As one printable line. A message that can't be written is dropped.
void print_message(const std::string& line);

// A terminal keeps it as its last line, until the next message. A log gets one every few seconds.
void show_status(const std::string& line);

}  // namespace yolov5
