#pragma once

#include <string>
#include <vector>

#include "compiler/import/importer.h"
#include "compiler/import/onnx_file.h"

namespace knap::import {

// Those of --output, or else the graph's own.
std::vector<std::string> output_names(const onnx::GraphProto& source, const Options& options);

// The outputs of the last convolution of each branch, in the file's order. That is where a
// detector's learned layers end and its decoding begins.
std::vector<std::string> cut_points(const onnx::GraphProto& source);

}  // namespace knap::import
