// The types and shapes that a simplified file states.
#pragma once

#include "compiler/simplify/trace.h"

namespace knap::simplify {

// A value of the file being written.
struct Tensor {
  std::string name;
  int type = 0;
  std::optional<Shape> shape;
  bool is_constant = false;
  bool is_dequantized = false;  // folding it would turn a quantised model's weights into floats
  bool is_sized_by_data = false;
  bool is_sequence = false;  // `type` is then its elements'
};
using Tensors = std::vector<Tensor>;

// The importer computes every float in FP32, so the model's own type is worked out here.
int float_type(const onnx::NodeProto& node, int output, const Tensors& inputs);

// Likewise for integers, which the importer holds in at least a byte.
int integer_type(const onnx::NodeProto& node, Type held, const Tensors& inputs);

// The importer knows only a bound for the results of these operators.
bool sizes_by_data(const std::string& op);

void annotate(const Tensor& tensor, onnx::ValueInfoProto& info);

}  // namespace knap::simplify
