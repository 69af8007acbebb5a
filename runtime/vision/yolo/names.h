// What exporters write into a model's metadata.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace knap::vision {

inline constexpr int kCocoClasses = 80;

// Reads Python's "{0: 'cat', 1: 'dog'}" or "['cat', 'dog']", or the same in JSON. Empty if the text
// is anything else.
std::vector<std::string> parse_names(std::string_view text);
// Likewise "[17, 3]".
std::vector<int> parse_numbers(std::string_view text);

std::vector<std::string> coco_names();

}  // namespace knap::vision
