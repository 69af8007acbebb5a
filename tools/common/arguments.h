// The values of flags, as people type them.
#pragma once

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "runtime/core/shape.h"

namespace knap::tools {

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// "NAME=VALUE", split at the last '='. Without one the name is empty.
std::pair<std::string, std::string> split_assignment(const std::string& text);

// The target's own name, for any letter case and for chips that share its NPU.
std::string parse_target(std::string text);

// "1x3x640x640", "1,3,640,640" or "[1, 3, 640, 640]".
Shape parse_shape(const std::string& flag, const std::string& text);

// "0.5,1,2", with or without brackets and spaces.
std::vector<double> parse_numbers(const std::string& flag, const std::string& text);

}  // namespace knap::tools
