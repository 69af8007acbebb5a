// Tensors whose values are in a file beside the model.
#pragma once

#include "compiler/import/onnx_file.h"
#include "compiler/ir/graph.h"

namespace knap::import {

// Points into a mapping of the file, unless the offset is misaligned for the type.
// Refuses a file outside the model's folder, also when a link leads there, unless both files are
// in one repository of Hugging Face's cache.
ir::Data read_external(const onnx::TensorProto& tensor, const TensorType& type,
                       const OnnxFile& file);

// The path of each file that the model names, whether or not it is needed, exists or is allowed.
std::vector<std::string> external_paths(const OnnxFile& file);

}  // namespace knap::import
