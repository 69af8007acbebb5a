// Decoding a picture file, within a limit.
#pragma once

#include <opencv2/core.hpp>
#include <string>

namespace knap::quantize {

// As 8-bit BGR. One that is too large is refused from its header.
cv::Mat decode_picture(const std::string& path);

[[noreturn]] void fail_for_picture_memory();

}  // namespace knap::quantize
