#pragma once

#include <string>
#include <string_view>

namespace yolov5 {

// A name, fit for one line of a terminal or a log. Control characters, line separators, direction
// overrides and bytes that are not UTF-8 become \xNN.
std::string printable(std::string_view text);

}  // namespace yolov5
