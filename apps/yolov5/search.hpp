// Runs a detector over a picture, a folder, a video or a camera.
#pragma once

#include <string>
#include <vector>

#include "apps/yolov5/detector.hpp"
#include "apps/yolov5/source.hpp"
#include "support/file_guard.h"

namespace yolov5 {

struct Search {
  Source source;
  std::string output;  // where the drawings go, if anywhere
  bool json = false;
  std::vector<std::string> names;
  knap::io::FileGuard files;  // with those that have been read so far
};

// Each detector has one frame in flight.
void run_search(const Search& search, std::span<Detector> detectors);

}  // namespace yolov5
