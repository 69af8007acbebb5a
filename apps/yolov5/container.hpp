#pragma once

#include <istream>

namespace yolov5 {

// Whether an MP4, QuickTime, AVI, Matroska or WebM file ends before its own headers say that it
// does. OpenCV takes that for a normal end, and its count of frames is often only an estimate.
bool is_cut_short(std::istream& file);

}  // namespace yolov5
