// One picture's result, or a folder's score, as text. All forms end with a newline.
#pragma once

#include <opencv2/core/types.hpp>
#include <optional>
#include <span>
#include <string>

#include "apps/yolov5/detection.hpp"
#include "apps/yolov5/score.hpp"

namespace yolov5 {

// A frame's place in its video, counted from the first.
struct Moment {
  size_t frame;
  double seconds;
};

struct Report {
  std::string image;
  cv::Size size;
  std::span<const Detection> detections;
  std::span<const std::string> names;
  std::optional<Moment> moment;
};

std::string to_listing(const Report& report);
std::string to_json_line(const Report& report);

std::string to_listing(const Score& score, std::span<const std::string> names);
std::string to_json_line(const Score& score, std::span<const std::string> names);

}  // namespace yolov5
