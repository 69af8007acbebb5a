// Model-local functions.
#pragma once

#include "compiler/import/onnx_file.h"

namespace knap::import {

// Added to a node from a function whose opset is not the model's.
inline constexpr const char* kOpsetAttribute = "knapper.opset";

// The values of the attributes that a call leaves out, as those of a node.
onnx::NodeProto default_attributes(const onnx::FunctionProto& function);

// Replaces each call by the function's body, with names that start with the call's.
// Adds the domains that only functions import. Refuses recursion and nesting past the limits.
void inline_functions(OnnxFile& file);

}  // namespace knap::import
