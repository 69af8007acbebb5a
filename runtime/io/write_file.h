#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace knap::io {

// The absolute path at which a file would be written: behind any links, so that a link stays one.
// Folders and files on the way need not exist yet.
std::string destination_of(const std::string& path);

// Refuses a path that cannot be written, so that long work does not end in that error.
void check_writable(const std::string& path);

// Writes the whole file or nothing: an existing one stays as it was unless this succeeds.
void write_file(const std::string& path, const std::vector<std::span<const std::byte>>& parts);

}  // namespace knap::io
