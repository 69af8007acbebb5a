#include "apps/yolov5/source.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "apps/yolov5/files.hpp"

namespace yolov5 {

namespace fs = std::filesystem;

std::string Source::name() const {
  if (kind == Kind::kPipeline) return "the GStreamer pipeline";
  if (kind != Kind::kRtsp) return path;
  // Some cameras take theirs in the path or the query.
  const size_t scheme = path.find("//") + 2, user = path.rfind('@');
  const size_t host = user == std::string::npos ? scheme : user + 1;
  return path.substr(0, scheme) + path.substr(host, path.find_first_of("/?", host) - host);
}

Source identify_source(const std::string& argument) {
  using Kind = Source::Kind;
  std::error_code unknown;
  const fs::file_status status = fs::status(argument, unknown);
  if (!fs::exists(status)) {
    if (!argument.empty() && argument.find_first_not_of("0123456789") == std::string::npos)
      return {Kind::kCamera, "/dev/video" + argument};
    if (argument.starts_with("/dev/video")) return {Kind::kCamera, argument};
    throw std::runtime_error(
        fmt::format("{}: {}; give a picture, a folder, a video file or a camera's number", argument,
                    unknown.message()));
  }
  if (fs::is_directory(status)) return {Kind::kFolder, argument};
  if (fs::is_character_file(status)) return {Kind::kCamera, argument};
  // A pipe can be read only once, so there is no looking at its start.
  const bool picture = !fs::is_regular_file(status) || is_picture_file(argument);
  return {picture ? Kind::kPicture : Kind::kVideo, argument};
}

}  // namespace yolov5
