// The ONNX operators that Knapper reads. Each family's file lists its own.
#pragma once

#include <string>
#include <vector>

#include "compiler/import/source_node.h"

namespace knap::ops {

using import::Integers;
using import::normalize_axis;
using import::SourceNode;
using import::Values;
using ir::ValueId;

struct Operator {
  const char* name;  // outside the default domain, "domain.Name"
  Values (*build)(const SourceNode& node);
  const char* limits = "";  // for the manual
};
using Operators = std::vector<Operator>;

Operators activation_operators();
Operators attention_operators();
Operators constant_operators();
Operators control_flow_operators();
Operators convolution_operators();
Operators einsum_operators();
Operators elementwise_operators();
Operators embedding_operators();
Operators experimental_operators();
Operators fused_attention_operators();
Operators fused_layer_operators();
Operators indexing_operators();
Operators matmul_operators();
Operators normalization_operators();
Operators pooling_operators();
Operators qlinear_operators();
Operators quantization_operators();
Operators quantized_weight_operators();
Operators random_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators scatter_gather_operators();
Operators selection_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators transposed_convolution_operators();

// Sorted by name.
const Operators& all_operators();
const Operator* find_operator(const std::string& domain, const std::string& name);
// The node as if it were this operator of the default domain.
Values build_as(const std::string& name, const SourceNode& node);

// The way out of a file in one of ONNX Runtime's own layouts.
inline constexpr const char* kSaveExtended =
    "compile the original, or save it again with the optimisation level ORT_ENABLE_EXTENDED";

}  // namespace knap::ops
