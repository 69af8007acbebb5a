#pragma once

#include <string>
#include <vector>

#include "compiler/import/onnx_file.h"

namespace knap::import {

// The outputs of the last convolution of each branch, in the file's order. That is where a
// detector's learned layers end and its decoding begins.
std::vector<std::string> cut_points(const onnx::GraphProto& source);

}  // namespace knap::import
