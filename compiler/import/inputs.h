#pragma once

#include "compiler/import/importer.h"
#include "compiler/import/scope.h"

namespace knap::import {

// The graph's inputs that are not initializers.
std::vector<const onnx::ValueInfoProto*> real_inputs(const onnx::GraphProto& source);

// "batch x 3 x ? x ?": the shape as the file declares it.
std::string declared_shape(const onnx::ValueInfoProto& info);

// Gives each input a static shape, and binds it in the scope.
void import_inputs(ir::Graph& graph, Scope& scope, const onnx::GraphProto& source,
                   const Options& options, Log& log);

}  // namespace knap::import
