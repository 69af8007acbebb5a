// What OpenCV and FFmpeg have to say.
#pragma once

namespace yolov5 {

// Their logs stay off stderr, unless OPENCV_LOG_LEVEL is set. Before any thread starts.
void quieten_libraries();

// Whether FFmpeg has logged an error since then. OpenCV takes any of them for a video's end.
bool ffmpeg_reported_error();

}  // namespace yolov5
