#pragma once

namespace yolov5 {

struct Box {
  float left, top, right, bottom;

  float area() const { return (right - left) * (bottom - top); }
};

struct Detection {
  Box box;
  float score;  // objectness times the class's score
  int class_id;
};

}  // namespace yolov5
