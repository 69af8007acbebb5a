// The names of a model's classes.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace yolov5 {

// One name a line. Throws if there is none.
std::vector<std::string> read_labels(const std::string& path);

// A class without a name goes by its number.
inline std::string name_of(std::span<const std::string> names, size_t class_id) {
  return class_id < names.size() ? names[class_id] : std::to_string(class_id);
}

}  // namespace yolov5
