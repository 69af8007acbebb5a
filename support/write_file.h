#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

namespace knap::io {

// Refuses a path that cannot be written, so that long work does not end in that error.
void check_writable(const std::string& path);

enum class Writing {
  kThorough,  // waits for the disk, and clears the folder of what killed writers left
  kQuick      // for one file of thousands
};

// Writes the whole file or nothing: an existing one stays as it was unless this succeeds.
void write_file(const std::string& path, const std::vector<std::span<const std::byte>>& parts,
                Writing writing = Writing::kThorough);

}  // namespace knap::io
