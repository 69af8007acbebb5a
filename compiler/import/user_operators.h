// Operators that the user supplies: as ONNX functions, or as kernels that the runtime calls.
#pragma once

#include <map>
#include <optional>

#include "compiler/import/source_node.h"

namespace knap::import {

struct OnnxFile;

struct KernelOutput {
  std::optional<size_t> like_input;  // whose shape it has, in place of `shape`
  Shape shape;
  Type type = Type::None;  // by default that input's, or FP32
};

// By "domain.Name", or by a node's name, which goes first.
using KernelOutputs = std::map<std::string, std::vector<KernelOutput>>;

struct UserOperators {
  std::vector<std::string> function_files;  // ONNX models, of which only the functions count
  KernelOutputs kernels;
};

// Before functions are inlined. A function from these files replaces the model's own.
void add_user_operators(OnnxFile& file, const UserOperators& operators);

// Null unless the node is to call a kernel.
const std::vector<KernelOutput>* kernel_outputs(const OnnxFile& file, const onnx::NodeProto& node);

Values call_kernel(const SourceNode& source, const onnx::NodeProto& node,
                   const std::vector<KernelOutput>& outputs);

}  // namespace knap::import
