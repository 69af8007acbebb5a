#pragma once

#include <cstdint>

namespace knap::vision {

// In the input's pixels.
struct Box {
  float left, top, right, bottom;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float centre_x() const { return (left + right) / 2; }
  float centre_y() const { return (top + bottom) / 2; }
  float area() const { return width() * height(); }
};

struct Candidate {
  Box box;
  float score;  // the class's score, times objectness where there is one
  int class_id;
  float angle = 0;  // by which the box is turned about its centre
  uint32_t head = 0, prediction = 0;
  bool in_fractions = false;  // as the model gave it, and so its keypoints
};

}  // namespace knap::vision
