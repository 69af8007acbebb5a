// NumPy's .npy files.
#pragma once

#include <string>

#include "runtime/io/array.h"

namespace knap::io {

// Gives row-major, little-endian elements, however the file has them.
Array parse_npy(std::span<const std::byte> file);

// Errors name the file.
Array read_npy(const std::string& path);
void write_npy(const std::string& path, const View& dense);

// A batch of 1 may be left out.
bool has_shape_of(const Shape& shape, const fb::PortT& port);

// Reads a file as the given input of a model, or says how it differs.
Array read_input(const std::string& path, const fb::PortT& port);

}  // namespace knap::io
