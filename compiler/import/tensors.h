// ONNX's stored tensors.
#pragma once

#include "compiler/import/element_type.h"
#include "compiler/import/onnx_file.h"

namespace knap::import {

// U16 for bfloat16, and a byte for narrower integers.
Type storage_type(int onnx_type);

// Dense elements as the file has them, except that none shares a byte.
struct StoredTensor {
  int onnx_type = 0;
  TensorType type;
  ir::Data data;
};

StoredTensor read_tensor(const onnx::TensorProto& tensor, const OnnxFile& file);
StoredTensor read_tensor(const onnx::SparseTensorProto& tensor, const OnnxFile& file);

// What it takes once its zeros are written out.
TensorType dense_type(const onnx::SparseTensorProto& tensor);

// As a constant of the working type.
ir::ValueId add_stored(ir::Graph& graph, const StoredTensor& tensor);

}  // namespace knap::import
