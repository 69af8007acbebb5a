#pragma once

#include "compiler/import/importer.h"
#include "compiler/import/scope.h"
#include "compiler/import/tensors.h"

namespace knap::import {

// Some exporters write -1 for a free dimension.
inline bool is_fixed(const onnx::TensorShapeProto::Dimension& dim) {
  return dim.has_dim_value() && dim.dim_value() >= 0;
}

// The graph's inputs that are not initializers.
std::vector<const onnx::ValueInfoProto*> real_inputs(const onnx::GraphProto& source);
std::vector<std::string> names_of(const std::vector<const onnx::ValueInfoProto*>& inputs);

// "batch x 3 x ? x ?": the shape as the file declares it.
std::string declared_shape(const onnx::ValueInfoProto& info);

// The inputs that --input-value fixes, by name.
std::map<std::string, StoredTensor> fixed_inputs(const onnx::GraphProto& source,
                                                 const Options& options);

// Gives each input a static shape, and binds it in the scope.
void import_inputs(ir::Graph& graph, Scope& scope, const onnx::GraphProto& source,
                   const Options& options, Log& log);

}  // namespace knap::import
