// A folder of pictures with YOLO's label files.
#pragma once

#include <string>
#include <vector>

#include "apps/yolov5/detection.hpp"

namespace yolov5 {

struct TrueObject {
  Box box;  // in fractions of the picture
  int class_id;
};

struct LabelledPicture {
  std::string path;
  std::vector<TrueObject> objects;
  std::string label_path;  // the file need not exist
};

// Sorted by path. Throws on a bad label, and if there are no pictures or no objects at all.
std::vector<LabelledPicture> read_dataset(const std::string& folder, int class_count);

}  // namespace yolov5
