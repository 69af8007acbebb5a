#include "compiler/simplify/annotation.h"

namespace knap::simplify {
namespace {

using import::find_attribute;
using onnx::TensorProto;

bool is_floating(int type) {
  return type == TensorProto::BFLOAT16 || is_float(static_cast<Type>(type));
}

}  // namespace

int float_type(const onnx::NodeProto& node, int output, const Tensors& inputs) {
  const std::string& op = node.op_type();
  if (op == "CastLike") return inputs[1].type;
  if (op == "OneHot") return inputs[2].type;
  if (op == "BatchNormalization" && output > 0) return inputs[3].type;
  if (op == "LayerNormalization" && output > 0) return TensorProto::FLOAT;
  for (const char* name : {"to", "dtype", "output_dtype", "output_datatype"}) {
    const auto* attribute = find_attribute(node, name);
    if (attribute != nullptr && attribute->i() != 0) return static_cast<int>(attribute->i());
  }
  const auto* value = find_attribute(node, "value");
  if (value != nullptr && value->has_t()) return value->t().data_type();
  const auto first = std::ranges::find_if(inputs, is_floating, &Tensor::type);
  return first == inputs.end() || op == "MelWeightMatrix" ? TensorProto::FLOAT : first->type;
}

int integer_type(const onnx::NodeProto& node, Type held, const Tensors& inputs) {
  int type = inputs.empty() ? 0 : inputs[0].type;
  if (node.op_type() == "QuantizeLinear") {
    const auto* asked = find_attribute(node, "output_dtype");
    if (asked != nullptr) type = static_cast<int>(asked->i());
    if (inputs.size() > 2 && inputs[2].type != 0) type = inputs[2].type;
  }
  const auto packing = import::packing_of(type);
  const bool stays_narrow =
      packing && packing->byte_type() == held && !node.op_type().starts_with("Cast");
  return stays_narrow ? type : static_cast<int>(held);
}

bool sizes_by_data(const std::string& op) {
  return op == "NonZero" || op == "NonMaxSuppression" || op == "Compress" || op == "Unique";
}

void annotate(const Tensor& tensor, onnx::ValueInfoProto& info) {
  info.set_name(tensor.name);
  if (tensor.is_sequence) {
    onnx::TypeProto& element = *info.mutable_type()->mutable_sequence_type()->mutable_elem_type();
    return element.mutable_tensor_type()->set_elem_type(tensor.type);
  }
  auto& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(tensor.type);
  if (!tensor.shape) return;
  auto& shape = *type.mutable_shape();
  for (const int64_t size : *tensor.shape) {
    auto& dim = *shape.add_dim();
    if (size != kVaries && !tensor.is_sized_by_data) dim.set_dim_value(size);
  }
}

}  // namespace knap::simplify
