// Decoding a picture file, within a limit.
#pragma once

#include <opencv2/core.hpp>
#include <string>

namespace knap::quantize {

inline constexpr int64_t kMaxPicturePixels = int64_t{1} << 27;

// As 8-bit BGR. A larger picture is refused from its header.
cv::Mat decode_picture(const std::string& path);

[[noreturn]] void fail_for_picture_memory();

}  // namespace knap::quantize
