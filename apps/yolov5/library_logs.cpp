#include "apps/yolov5/library_logs.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdarg>
#include <cstdlib>
#include <opencv2/core/utils/logger.hpp>
#include <string_view>

namespace yolov5 {
namespace {

// From libavutil/log.h. FFmpeg comes with OpenCV, but its headers need not.
using LogCallback = void(void* context, int level, const char* format, va_list arguments);
constexpr int kFfmpegErrorLevel = 16;

std::atomic<bool> error_reported = false;
LogCallback* print_log = nullptr;

void take_log(void* context, int level, const char* format, va_list arguments) {
  // A file that ends inside a packet of sound gets only this warning.
  if (level <= kFfmpegErrorLevel || std::string_view(format).starts_with("Packet corrupt"))
    error_reported = true;
  if (print_log != nullptr) print_log(context, level, format, arguments);
}

template <typename Function>
Function* ffmpeg_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

}  // namespace

void quieten_libraries() {
  const bool quiet = std::getenv("OPENCV_LOG_LEVEL") == nullptr;
  if (quiet) cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  // With either of these, OpenCV sets a callback of its own, which prints on stdout.
  unsetenv("OPENCV_FFMPEG_DEBUG");
  unsetenv("OPENCV_FFMPEG_LOGLEVEL");
  if (!quiet) print_log = ffmpeg_function<LogCallback>("av_log_default_callback");
  if (auto* set_callback = ffmpeg_function<void(LogCallback*)>("av_log_set_callback"))
    set_callback(take_log);
}

bool ffmpeg_reported_error() { return error_reported; }

}  // namespace yolov5
