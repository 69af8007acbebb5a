// Inputs that --input-value turns into constants.
#pragma once

#include <optional>

#include "compiler/import/tensors.h"

namespace knap::import {

// Whether the value of an --input-value is a path, not a list of numbers.
bool names_a_file(const std::string& text);

// `text` is a list of numbers or the path of a .npy file. The result has the input's declared type,
// and `shape` if that is given.
StoredTensor read_input_value(const onnx::ValueInfoProto& input, const std::string& text,
                              const std::optional<Shape>& shape);

}  // namespace knap::import
