// What an ONNX file holds, whether or not it can be compiled.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/ir/budget.h"

namespace knap::import {

struct Summary {
  struct Port {
    std::string name;
    std::string type;
    std::string shape;  // as declared, with free dimensions in brackets
  };
  struct Unsupported {
    std::string name;
    std::string operation;
    int64_t opset = 0;
  };

  int64_t ir_version = 0;
  std::string producer;
  std::map<std::string, int64_t> opsets;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  // With subgraphs, and with functions inlined.
  std::map<std::string, int64_t> operators;
  std::vector<Unsupported> unsupported;
  // Why the importer refuses the file when given no flags; empty if it does not.
  std::string problem;
};

// Fails only if the file is not ONNX. Errors name the file.
Summary summarize_onnx(const std::string& path, const ir::Limits& limits = {});

}  // namespace knap::import
