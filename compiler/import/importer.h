// From an ONNX file to the IR. ONNX's names and types end here.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/graph.h"
#include "compiler/log.h"

namespace knap::import {

struct Options {
  // An empty name stands for the model's only input.
  std::map<std::string, Shape> input_shapes;
  // Where to cut the graph; empty for its own outputs.
  std::vector<std::string> outputs;
};

// Errors name the file.
ir::Graph import_onnx(const std::string& path, const Options& options, Log& log);

}  // namespace knap::import
