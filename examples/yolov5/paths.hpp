// What the user's paths lead to.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace yolov5 {

// With its dot, in lower case.
std::string extension_of(const std::string& path);
bool has_picture_extension(const std::string& path);

// Sorted, with subfolders and without hidden files. Throws std::filesystem::filesystem_error.
std::vector<std::string> list_pictures(const std::string& folder);

// Throws if an output is one of the inputs, under any name.
void check_apart(std::span<const std::string> inputs, std::span<const std::string> outputs);

}  // namespace yolov5
