// Results go to stdout and messages to stderr. For the main thread only, unless noted.
#pragma once

#include <string>

namespace yolov5 {

// FFmpeg, libpng and others write to stderr as they please. From this call on, only the functions
// below reach it, unless OPENCV_LOG_LEVEL is set.
void silence_libraries();
// Whether a library has tried to print since the last call. For any one thread.
bool libraries_complained();

// Throws if the text can't be written.
void print_result(const std::string& text);
// As one printable line. A message that can't be written is dropped.
void print_message(const std::string& line);

// A terminal keeps it as its last line, until the next message. A log gets one every few seconds.
void show_status(const std::string& line);

}  // namespace yolov5
