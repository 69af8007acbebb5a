// Finds the names of a model's classes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace yolov5 {

// One name a line. Throws if there is none.
std::vector<std::string> read_labels(const std::string& path);

// Reads Python's "{0: 'cat', 1: 'dog'}" or "['cat', 'dog']", as exporters store them, or the same
// in JSON. Empty if the text is anything else.
std::vector<std::string> parse_names(std::string_view text);

// COCO's names if they fit, else numbers.
std::vector<std::string> default_labels(size_t class_count);

}  // namespace yolov5
