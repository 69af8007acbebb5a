// OpenCV's picture codecs, in a module of their own. With them come over a hundred libraries, which
// take far longer to load than a small model takes to compile.
#pragma once

#include <opencv2/core.hpp>

// As 8-bit BGR. Leaves `picture` empty, or throws, as cv::imdecode does.
extern "C" [[gnu::visibility("default")]] void knapper_decode_picture(const uchar* bytes, int count,
                                                                      cv::Mat& picture);
