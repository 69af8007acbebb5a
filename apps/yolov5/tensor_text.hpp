#pragma once

#include <string>

#include "knapper/knapper.h"

namespace yolov5 {

// For messages: "'images' (float32 1x3x640x640)".
std::string describe(const knap_tensor_info& tensor);

}  // namespace yolov5
