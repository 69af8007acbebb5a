// ONNX's stored tensors.
#pragma once

#include "compiler/import/element_type.h"
#include "compiler/import/onnx_file.h"

namespace knap::import {

// Dense elements, exactly as the file has them.
struct StoredTensor {
  int onnx_type = 0;
  TensorType type;  // U16 for bfloat16
  ir::Data data;
};

StoredTensor read_tensor(const onnx::TensorProto& tensor, const OnnxFile& file);
StoredTensor read_tensor(const onnx::SparseTensorProto& tensor, const OnnxFile& file);

// As a constant of the working type.
ir::ValueId add_stored(ir::Graph& graph, const StoredTensor& tensor);
ir::ValueId import_tensor(ir::Graph& graph, const onnx::TensorProto& tensor, const OnnxFile& file);

}  // namespace knap::import
