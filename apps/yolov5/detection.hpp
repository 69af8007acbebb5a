#pragma once

namespace yolov5 {

struct Box {
  float left, top, right, bottom;

  float area() const { return (right - left) * (bottom - top); }
};

struct Detection {
  Box box;
  float score;  // the class's score, times objectness where there is one
  int class_id;
};

}  // namespace yolov5
