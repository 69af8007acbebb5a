// Turns a picture into the model's input, and maps boxes back.
#pragma once

#include <opencv2/core/mat.hpp>

#include "apps/yolov5/detection.hpp"
#include "knapper/knapper.h"

namespace yolov5 {

struct InputFormat {
  cv::Size size;
  knap_color color;
  knap_resize resize;
  bool planar_float;  // float32 NCHW in 0..1; otherwise uint8 NHWC
};

// Where a picture lies in the model's input.
struct Placement {
  cv::Size image;
  cv::Rect area;

  // From input pixels to the picture's, clipped to the picture.
  Box to_image(const Box& box) const;
};

// Throws if the input is not a single picture.
InputFormat input_format(const knap_tensor_info& input);

Placement place(cv::Size image, const InputFormat& format);

// The result is continuous, and its bytes are the input tensor.
cv::Mat make_input(const cv::Mat& bgr, const InputFormat& format);

}  // namespace yolov5
