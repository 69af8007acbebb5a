#pragma once

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>

namespace knap::io {

// Refuses a path that cannot be written, so that long work does not end in that error.
void check_writable(const std::string& path);

// Writes the whole file or nothing: an existing one stays as it was unless this succeeds.
void write_file(const std::string& path, std::initializer_list<std::span<const std::byte>> parts);

}  // namespace knap::io
