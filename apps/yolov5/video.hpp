// Video files and cameras. A failure throws a message that starts with the path, or else
// what within_memory() turns into one.
#pragma once

#include <opencv2/core/mat.hpp>
#include <opencv2/videoio.hpp>
#include <optional>
#include <string>

#include "apps/yolov5/report.hpp"
#include "apps/yolov5/source.hpp"
#include "support/temporary_file.h"

namespace yolov5 {

class VideoReader {
 public:
  explicit VideoReader(const Source& source);

  // Then it does not wait for its reader.
  bool is_live() const { return live_; }
  double frame_rate() const { return frame_rate_; }

  // The next frame as upright 8-bit BGR, or nothing at a proper end.
  std::optional<Moment> read(cv::Mat& bgr);

 private:
  void open_camera();
  void open_file();
  void open_pipeline(const std::string& pipeline);
  void open_address(const std::string& address);
  void check_end();
  double time_of_frame();
  std::runtime_error failure(const std::string& text) const;

  std::string path_;
  Source::Kind kind_;
  bool live_;
  cv::VideoCapture capture_;
  bool memory_was_short_ = false;
  cv::Size size_;
  int rotation_ = 0;
  double frame_rate_ = 0;
  size_t frames_ = 0;
  double first_time_ = 0, last_time_ = 0;
};

bool has_video_extension(const std::string& path);

class VideoWriter {
 public:
  // The extension chooses the format.
  VideoWriter(const std::string& path, double frame_rate);

  // The first frame sets the size. Throws when the disk is nearly full; finish() still works then.
  void write(const cv::Mat& bgr);
  // Checks the file and gives it its name. Without frames there is none.
  void finish();

 private:
  std::runtime_error failure(const std::string& cause) const;

  std::string path_;
  int codec_;
  double frame_rate_;
  knap::io::TemporaryFile file_;
  cv::VideoWriter writer_;
  cv::Size size_;
  size_t frames_ = 0;
  bool memory_was_short_ = false;
};

}  // namespace yolov5
