// A graph that starts at Options::inputs, which may be inner tensors.
#pragma once

#include "compiler/import/importer.h"
#include "compiler/import/scope.h"

namespace knap::import {

// Refuses a name that cannot be an input, and inputs that do not suffice for the outputs.
void cut_at_inputs(Scope& scope, const onnx::GraphProto& source, const Options& options);

// One of the model's own inputs that `results` still need, though the cut leaves it out.
std::optional<std::string> missing_input(const Scope& scope, const onnx::GraphProto& source,
                                         const Options& options,
                                         const std::vector<std::string>& results);

// The inputs after the cut, in order, and then the model's own that --input-value fixes.
// An inner tensor has no shape, as annotated ones are not trusted.
std::vector<onnx::ValueInfoProto> inputs_after_cut(const onnx::GraphProto& source,
                                                   const Options& options);

}  // namespace knap::import
