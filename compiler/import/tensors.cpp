#include "compiler/import/tensors.h"

#include "compiler/import/external_data.h"
#include "compiler/import/packed_integers.h"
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
  if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
    return read_external(tensor, type, file);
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

ir::Data read_elements(const onnx::TensorProto& tensor, const TensorType& type,
                       const OnnxFile& file) {
  const auto packing = packing_of(tensor.data_type());
  if (!packing) return read_data(tensor, type, file);
  const int64_t count = type.shape.count();
  const ir::Data bytes = read_data(tensor, {Type::U8, {packing->bytes_for(count)}}, file);
  return unpacked(bytes.get(), count, *packing);
}

// The indices are flat positions, or a row of coordinates for each value.
StoredTensor scattered(const StoredTensor& values, const StoredTensor& indices,
                       const TensorType& type) {
  const Shape& shape = type.shape;
  const int64_t count = values.type.shape.count();
  const bool flat = indices.type.shape == Shape{count};
  require(
      indices.type.type == Type::I64 && (flat || indices.type.shape == Shape{count, shape.rank()}),
      "its indices are ", indices.type, ", which does not fit ", count, " value(s) in ", shape);
  const auto [data, bytes] = ir::allocate(type.bytes());
  const auto* index = reinterpret_cast<const int64_t*>(indices.data.get());
  const Shape sizes = flat ? Shape{shape.count()} : shape;
  const int64_t size = element_bytes(type.type);
  require(count <= shape.count(), "it has more values than shape ", shape, " holds");
  for (int64_t i = 0; i < count; ++i) {
    int64_t position = 0;
    for (const int64_t bound : sizes) {
      require(*index >= 0 && *index < bound, "its index ", *index, " is outside shape ", shape);
      position = position * bound + *index++;
    }
    std::memcpy(bytes + position * size, values.data.get() + i * size, size);
  }
  return {values.onnx_type, type, data};
}

template <class Proto>
TensorType stored_type(int onnx_type, const Proto& tensor) {
  const TensorType type{storage_type(onnx_type),
                        Shape(std::span(tensor.dims().data(), tensor.dims().size()))};
  check_type(type);
  return type;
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

Type storage_type(int onnx_type) {
  if (const auto packing = packing_of(onnx_type)) return packing->byte_type();
  return onnx_type == onnx::TensorProto::BFLOAT16 ? Type::U16 : element_type(onnx_type);
}

ir::ValueId to_working_type(ir::Graph& graph, ir::ValueId value) {
  return is_float(graph[value].type) ? ir::cast(graph, value, Type::F32) : value;
}

StoredTensor read_tensor(const onnx::TensorProto& tensor, const OnnxFile& file) {
  return in_context(
      [&] { return join_text("tensor '", tensor.name(), "'"); },
      [&] {
        const TensorType type = stored_type(tensor.data_type(), tensor);
        return StoredTensor{tensor.data_type(), type, read_elements(tensor, type, file)};
      });
}

StoredTensor read_tensor(const onnx::SparseTensorProto& tensor, const OnnxFile& file) {
  return in_context([&] { return join_text("sparse tensor '", tensor.values().name(), "'"); },
                    [&] {
                      return scattered(read_tensor(tensor.values(), file),
                                       read_tensor(tensor.indices(), file), dense_type(tensor));
                    });
}

TensorType dense_type(const onnx::SparseTensorProto& tensor) {
  return stored_type(tensor.values().data_type(), tensor);
}

ir::ValueId add_stored(ir::Graph& graph, const StoredTensor& tensor) {
  if (tensor.onnx_type != onnx::TensorProto::BFLOAT16)
    return to_working_type(graph, graph.add_constant(tensor.type, tensor.data));
  // A bfloat16 is the upper half of a float32.
  const TensorType wide{Type::F32, tensor.type.shape};
  graph.budget.spend_bytes(wide.bytes());
  graph.budget.spend_steps(wide.shape.count(), 4);
  const auto [data, bytes] = ir::allocate(wide.bytes());
  for (int64_t i = 0, count = wide.shape.count(); i < count; ++i)
    std::memcpy(bytes + 4 * i + 2, tensor.data.get() + 2 * i, 2);
  return graph.add_constant(wide, data);
}

}  // namespace knap::import
