// What the user's paths lead to.
#pragma once

#include <string>
#include <vector>

namespace yolov5 {

// With its dot, in lower case.
std::string extension_of(const std::string& path);
bool has_picture_extension(const std::string& path);

// Sorted, with subfolders and without hidden files. Throws std::filesystem::filesystem_error.
std::vector<std::string> list_pictures(const std::string& folder);

// The absolute path at which a file would be written, behind any links. It need not exist yet.
std::string destination_of(const std::string& path);

}  // namespace yolov5
