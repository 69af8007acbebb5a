#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <memory>
#include <string>

namespace knap::import {

struct OnnxFile {
  std::string path;
  // Constants point into it.
  std::shared_ptr<const onnx::ModelProto> model;
  // By domain; the default one is "".
  std::map<std::string, int64_t> opsets;
};

// Says what the file is instead, if it is not ONNX. The caller names the file.
OnnxFile read_onnx_file(const std::string& path);

// "ai.onnx" is another name for "".
std::string domain_of(const std::string& written);

}  // namespace knap::import
