// Where pictures come from.
#pragma once

#include <string>

namespace yolov5 {

struct Source {
  enum class Kind { kPicture, kFolder, kVideo, kCamera, kPipeline, kRtsp };

  Kind kind;
  std::string path;  // or the pipeline, or the address

  bool is_file() const { return kind < Kind::kPipeline; }
  // For results and messages. An address or a pipeline may hold a password, and this does not.
  std::string name() const;
};

// A number is a camera's index, unless a file has that name.
Source identify_source(const std::string& argument);

}  // namespace yolov5
