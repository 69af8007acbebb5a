// A model's input that takes frames, and the way back from its pixels to a frame's.
#pragma once

#include <algorithm>
#include <string>

#include "runtime/core/buffer.h"
#include "runtime/vision/frames/scaler.h"

namespace knap::vision {

// "'images' (float32 1x3x640x640)"
std::string describe(const knap_tensor_info& tensor);

// One that was compiled with --mean or --std says how. Floats in NCHW get a letterbox of RGB in
// 0..1. Refuses any other, and a batch.
ImageForm form_of(const knap_tensor_info& input);

struct Placement {
  knap_rect crop, area;

  float scale_x() const { return static_cast<float>(crop.width) / static_cast<float>(area.width); }
  float scale_y() const {
    return static_cast<float>(crop.height) / static_cast<float>(area.height);
  }
  float x(float in_input) const {
    return static_cast<float>(crop.x) + (in_input - static_cast<float>(area.x)) * scale_x();
  }
  float y(float in_input) const {
    return static_cast<float>(crop.y) + (in_input - static_cast<float>(area.y)) * scale_y();
  }
  float clipped_x(float in_frame) const {
    return std::clamp<float>(in_frame, crop.x, crop.x + crop.width);
  }
  float clipped_y(float in_frame) const {
    return std::clamp<float>(in_frame, crop.y, crop.y + crop.height);
  }
};

class PictureInput {
 public:
  // If `raw_bgr`, floats are BGR in 0..255.
  PictureInput(const knap_tensor_info& input, bool raw_bgr);

  // In its own memory or in the frame's.
  knap_input fill(const Frame& frame);
  Placement placement(const Frame& frame) const {
    return {frame.crop(), fitted_area(frame.crop(), form_)};
  }

 private:
  template <class T>
  void write_planes(const uint8_t* pixels, T (*convert)(float));

  ImageForm form_;
  knap_type type_;
  float divisor_;
  Scaler scaler_;
  Buffer pixels_, planes_;
};

}  // namespace knap::vision
