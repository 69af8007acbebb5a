// Runs a detector over a picture, a folder, a video or a camera.
#pragma once

#include <string>
#include <vector>

#include "apps/yolov5/detector.hpp"
#include "support/file_guard.h"

namespace yolov5 {

struct Source {
  enum class Kind { kPicture, kFolder, kVideo, kCamera };

  Kind kind;
  std::string path;
};

// A number is a camera's index, unless a file has that name.
Source identify_source(const std::string& argument);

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
