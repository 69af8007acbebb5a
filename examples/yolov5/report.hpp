// One picture's result as text. Both forms end with a newline.
#pragma once

#include <opencv2/core/types.hpp>
#include <span>
#include <string>

#include "examples/yolov5/detection.hpp"

namespace yolov5 {

struct Report {
  std::string image;
  cv::Size size;
  std::span<const Detection> detections;
  std::span<const std::string> names;
};

std::string to_listing(const Report& report);
std::string to_json_line(const Report& report);

}  // namespace yolov5
