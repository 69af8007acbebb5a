// Which of a model's nodes Knapper can read.
#pragma once

#include "compiler/import/translator.h"

namespace knap::import {

// Nodes from a function's body have the function's opset.
int64_t opset_of(const OnnxFile& file, const onnx::NodeProto& node);

bool is_supported(const OnnxFile& file, const onnx::NodeProto& node);

struct UnsupportedNode {
  const onnx::NodeProto* node;
  bool in_branch;  // of an If, which may be folded away
};

// Among `nodes` and in their subgraphs.
std::vector<UnsupportedNode> unsupported_nodes(const OnnxFile& file, const Nodes& nodes);

// What the user can do about them, in lines.
std::string ways_to_support(const std::vector<UnsupportedNode>& nodes);

// Warns of an opset that is older or newer than the rules that Knapper knows.
void check_opset(const OnnxFile& file, Log& log);

}  // namespace knap::import
