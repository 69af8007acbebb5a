// What the user's paths lead to.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace knap::io {

// With its dot, in lower case.
std::string extension_of(const std::string& path);

// The absolute path at which a file would be written: behind any links, so that a link stays one.
// Folders and files on the way need not exist yet.
std::string destination_of(const std::string& path);

// With subfolders and without hidden files. Numbers count by their value, so that frame9 comes
// before frame10. Throws std::filesystem::filesystem_error.
std::vector<std::string> list_files(const std::string& folder,
                                    bool (*wanted)(const std::filesystem::path&));

}  // namespace knap::io
