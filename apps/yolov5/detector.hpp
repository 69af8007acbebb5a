#pragma once

#include "apps/yolov5/detection.hpp"
#include "knapper/vision.hpp"

namespace yolov5 {

// The library's detector, for OpenCV's pictures. Its results outlast the next picture.
class Detector : public knapper::Detector {
 public:
  using knapper::Detector::Detector;

  bool on_npu() const { return device() != "cpu"; }
  // Best first, in the picture's pixels.
  std::vector<Detection> detect(const cv::Mat& bgr);
};

}  // namespace yolov5
