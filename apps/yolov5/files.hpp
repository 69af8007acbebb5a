// Reads and writes the user's files. A failure throws a message that starts with the path.
#pragma once

#include <opencv2/core/mat.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace yolov5 {

// `wanted` completes the advice "give the path of ...".
std::string read_file(const std::string& path, std::string_view wanted);

bool has_picture_extension(const std::string& path);
// By its extension, or else by its first bytes.
bool is_picture_file(const std::string& path);

// As knap::io::list_files() lists them.
std::vector<std::string> list_pictures(const std::string& folder);

// As 8-bit BGR, turned upright if the file says so.
cv::Mat read_image(const std::string& path);

// Throws unless a new file may take this place.
void check_replaceable(const std::string& path);

// The extension chooses the format.
void write_image(const std::string& path, const cv::Mat& bgr);

}  // namespace yolov5
