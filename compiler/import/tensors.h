// ONNX's stored tensors.
#pragma once

#include "compiler/import/element_type.h"
#include "compiler/import/onnx_file.h"

namespace knap::import {

ir::ValueId import_tensor(ir::Graph& graph, const onnx::TensorProto& tensor, const OnnxFile& file);

}  // namespace knap::import
