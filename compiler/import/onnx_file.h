#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <memory>
#include <string>

#include "compiler/import/user_operators.h"
#include "runtime/core/mapped_file.h"

namespace knap::import {

struct OnnxFile {
  std::string path;
  // Constants point into it.
  std::shared_ptr<onnx::ModelProto> model;
  // By domain; the default one is "".
  std::map<std::string, int64_t> opsets;
  // By path, mapped on first use.
  mutable std::map<std::string, std::shared_ptr<const MappedFile>> external_files;
  // Of the model and of those.
  mutable int64_t bytes = 0;
  // For each node of the main graph once functions are inlined: its own or its call's place before.
  std::vector<uint32_t> written_places;
  KernelOutputs kernels = {};
};

// Says what the file is instead, if it is not ONNX. The caller names the file.
OnnxFile read_onnx_file(const std::string& path);

// Null if the node has none of that name.
const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name);

// "ai.onnx" is another name for "".
std::string domain_of(const std::string& written);

// Outside the default domain, "domain.Name".
std::string operator_name(const onnx::NodeProto& node);

}  // namespace knap::import
