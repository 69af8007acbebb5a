// From an ONNX file to the IR. ONNX's names and types end here.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "compiler/import/user_operators.h"
#include "compiler/ir/graph.h"
#include "compiler/log.h"

namespace knap::import {

// What an import reads.
struct SourceFiles {
  std::vector<std::string> paths;  // the model, its external weights and its inputs' values
  size_t free_inputs = 0;          // those that do not become constants
};

struct Options {
  // An empty name stands for the model's only input.
  std::map<std::string, Shape> input_shapes;
  // Inputs that become constants: numbers with commas between them, or a .npy file's path.
  std::map<std::string, std::string> input_values;
  // Where the graph starts, in the order of the compiled model's inputs; empty for its own inputs.
  std::vector<std::string> inputs;
  // Where to cut the graph; empty for its own outputs.
  std::vector<std::string> outputs;
  ir::Limits limits;
  // Called when the model is parsed, before any work on it. Its errors pass through as they are.
  std::function<void(const SourceFiles&)> after_parsing = nullptr;
  UserOperators user_operators = {};
  // Picks the noise of random operators.
  int64_t seed = 0;
};

class Identity;
class Translator;

// Leaves the model in the translator's graph, with its dead values still there.
void translate_model(Translator& translator, const Options& options);

// The inputs that an import would start from, with those that become constants. Refuses
// `options.inputs` as the import would. Errors name the file.
std::vector<std::string> input_names(const std::string& path, const Options& options);

// Errors name the file. Fills in `identity`, if there is one.
ir::Graph import_onnx(const std::string& path, const Options& options, Log& log,
                      Identity* identity = nullptr);

}  // namespace knap::import
