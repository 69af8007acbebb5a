#include "compiler/import/tensors.h"

#include "compiler/ir/builder.h"

namespace knap::import {
namespace {

// Narrow types are stored widened, so each element is the low bytes of its entry.
template <class Field>
ir::Data from_field(const Field& field, const TensorType& type) {
  require(field.size() == type.shape.count(), "it holds ", field.size(),
          " values, but its shape is ", type.shape);
  const auto [data, bytes] = ir::allocate(type.bytes());
  const ptrdiff_t size = element_bytes(type.type);
  for (int i = 0; i < field.size(); ++i) std::memcpy(bytes + i * size, field.data() + i, size);
  return data;
}

ir::Data read_data(const onnx::TensorProto& tensor, const TensorType& type, const OnnxFile& file) {
  require(tensor.data_location() != onnx::TensorProto::EXTERNAL,
          "its values are in an external file; save the model as one file");
  if (tensor.has_raw_data()) {
    const std::string& raw = tensor.raw_data();
    require(std::ssize(raw) == type.bytes(), "it holds ", raw.size(), " bytes, but is ", type);
    return {file.model, reinterpret_cast<const std::byte*>(raw.data())};
  }
  switch (type.type) {
    case Type::F32:
      return from_field(tensor.float_data(), type);
    case Type::F64:
      return from_field(tensor.double_data(), type);
    case Type::I64:
      return from_field(tensor.int64_data(), type);
    case Type::U32:
    case Type::U64:
      return from_field(tensor.uint64_data(), type);
    default:
      return from_field(tensor.int32_data(), type);
  }
}

}  // namespace

Type element_type(int64_t onnx_type) {
  const auto type = static_cast<Type>(onnx_type);
  if (onnx_type > 0 && onnx_type <= static_cast<int64_t>(Type::MAX) && element_bytes(type) > 0)
    return type;
  const bool named = onnx_type >= 0 && onnx_type <= onnx::TensorProto::DataType_MAX;
  fail(KNAP_ERROR_MODEL, "element type ",
       named ? onnx::TensorProto::DataType_Name(static_cast<int>(onnx_type)) : to_text(onnx_type),
       " is not supported; export the model with float32, integer and boolean tensors");
}

ir::ValueId to_working_type(ir::Graph& graph, ir::ValueId value) {
  return is_float(graph[value].type) ? ir::cast(graph, value, Type::F32) : value;
}

ir::ValueId import_tensor(ir::Graph& graph, const onnx::TensorProto& tensor, const OnnxFile& file) {
  return in_context(
      [&] { return join_text("tensor '", tensor.name(), "'"); },
      [&] {
        const TensorType type{element_type(tensor.data_type()),
                              Shape(std::span(tensor.dims().data(), tensor.dims().size()))};
        check_type(type);
        return to_working_type(graph, graph.add_constant(type, read_data(tensor, type, file)));
      });
}

}  // namespace knap::import
