#pragma once

#include <opencv2/core/mat.hpp>
#include <span>
#include <string>

#include "apps/yolov5/detection.hpp"

namespace yolov5 {

// Draws each box with its class's name and its score, and any mask or keypoints. Earlier ones end
// up on top.
void draw_detections(cv::Mat& bgr, std::span<const Detection> detections,
                     std::span<const std::string> names);

// In the top left corner.
void draw_caption(cv::Mat& bgr, const std::string& text);

}  // namespace yolov5
