// Telling a lack of memory from a bad file.
#pragma once

#include <opencv2/core/types.hpp>
#include <stdexcept>
#include <string>

namespace yolov5 {

// Inside a handler: whether what was caught is a lack of memory, in any library's way to say so.
bool caught_lack_of_memory();

// Whether a video codec could run out of memory now, on frames of this size. FFmpeg allocates on
// threads of its own, and OpenCV does not pass on why it failed.
bool memory_is_short(cv::Size frame);

// Runs `work`, and names the file if it is too large for the limit or for the memory.
template <typename Work>
auto within_memory(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const std::length_error& error) {
    throw std::runtime_error(path + ": " + error.what());
  } catch (...) {
    if (!caught_lack_of_memory()) throw;
    throw std::runtime_error(path + ": out of memory; free some, or scale it down");
  }
}

}  // namespace yolov5
