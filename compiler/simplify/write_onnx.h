// The last steps from a rewritten graph to a file.
#pragma once

#include <functional>

#include "compiler/import/tensors.h"
#include "support/file_guard.h"

namespace knap::simplify {

// By name. Only those that the finished graph reads are asked for their values.
using Constants = std::unordered_map<std::string, std::function<import::StoredTensor()>>;

void store(const import::StoredTensor& tensor, onnx::TensorProto& target);

// Drops dead nodes, adds the constants as initializers, and chooses the opsets and the IR version.
// Weights that one file cannot hold go to `path` + ".data", which is claimed from `files`.
void write_onnx(onnx::ModelProto& model, const Constants& constants,
                const std::map<std::string, int64_t>& opsets, const std::string& path,
                io::FileGuard& files);

}  // namespace knap::simplify
