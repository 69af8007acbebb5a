#pragma once

#include <array>
#include <opencv2/core/mat.hpp>
#include <optional>
#include <vector>

#include "knapper/vision.h"

namespace yolov5 {

struct Box {
  float left, top, right, bottom;

  float area() const { return (right - left) * (bottom - top); }
};

struct Detection {
  Box box;
  float score;  // the class's score, times objectness where there is one
  int class_id;
  std::vector<knap_keypoint> keypoints = {};
  std::optional<std::array<float, 5>> rotated = {};  // as in knap_detection
  std::optional<cv::Rect> mask_area = {};
  cv::Mat mask = {};  // of that area
};

}  // namespace yolov5
