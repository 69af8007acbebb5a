// Short ways to add constants and common operators to a graph.
#pragma once

#include <cstring>
#include <limits>

#include "compiler/ir/fold.h"
#include "compiler/ir/graph.h"

namespace knap::ir {

inline constexpr float kInfinity = std::numeric_limits<float>::infinity();

template <class T>
inline constexpr Type kTypeOf = Type::None;
template <>
inline constexpr Type kTypeOf<float> = Type::F32;
template <>
inline constexpr Type kTypeOf<double> = Type::F64;
template <>
inline constexpr Type kTypeOf<int8_t> = Type::I8;
template <>
inline constexpr Type kTypeOf<uint8_t> = Type::U8;
template <>
inline constexpr Type kTypeOf<int32_t> = Type::I32;
template <>
inline constexpr Type kTypeOf<int64_t> = Type::I64;

template <class T>
ValueId constant(Graph& graph, const Shape& shape, const std::vector<T>& values) {
  const TensorType type{kTypeOf<T>, shape};
  check_type(type);
  require(shape.count() == std::ssize(values), values.size(), " values do not fill shape ", shape);
  const auto [data, bytes] = allocate(type.bytes());
  std::ranges::copy(values, reinterpret_cast<T*>(bytes));
  return graph.add_constant(type, data);
}

// A list of one dimension.
template <class T>
ValueId constant(Graph& graph, const std::vector<T>& values) {
  return constant(graph, {std::ssize(values)}, values);
}

ValueId scalar(Graph& graph, double value, Type type = Type::F32);
ValueId filled(Graph& graph, const Shape& shape, double value, Type type = Type::F32);

// FP32 zeros that are a constant however many they are, as a bias has to be.
ValueId zero_bias(Graph& graph, int64_t channels);

// A constant's elements, converted.
std::vector<int64_t> integers_of(Graph& graph, ValueId constant);
std::vector<float> floats_of(Graph& graph, ValueId constant);
// Set if the value is an FP32 constant of one element.
std::optional<float> scalar_of(const Graph& graph, ValueId value);

// Whether both are constants, with the same type and bytes.
bool same_constant(Graph& graph, ValueId a, ValueId b);

// These give back their input where they would change nothing.
ValueId cast(Graph& graph, ValueId x, Type to);
ValueId reshape(Graph& graph, ValueId x, const Shape& shape);
ValueId transpose(Graph& graph, ValueId x, const Shape& order);
ValueId expand(Graph& graph, ValueId x, const Shape& shape);
ValueId slice(Graph& graph, ValueId x, const Shape& starts, const Shape& steps, const Shape& shape);
ValueId slice_axis(Graph& graph, ValueId x, int axis, int64_t start, int64_t size);
ValueId concat(Graph& graph, const std::vector<ValueId>& parts, int axis);

ValueId unary(Graph& graph, ValueId x, fb::UnaryKind kind, float alpha = 0, float beta = 0);
// Takes any element type: those that the runtime lacks are widened and narrowed again.
ValueId binary(Graph& graph, fb::BinaryKind kind, ValueId a, ValueId b);
ValueId select(Graph& graph, ValueId condition, ValueId chosen, ValueId otherwise);
// NumPy's matmul, on FP32 or integers.
ValueId mat_mul(Graph& graph, ValueId a, ValueId b);
// Over several axes, which stay with size 1. Not for the Arg kinds.
ValueId reduce(Graph& graph, fb::ReduceKind kind, ValueId x, const std::vector<int64_t>& axes);
// The indices may be of any integer type.
ValueId gather(Graph& graph, ValueId x, ValueId indices, int axis);
// See Remap in model.fbs. An empty table leaves its axis alone.
ValueId remap(Graph& graph, ValueId x, const std::vector<std::vector<int32_t>>& sources,
              uint64_t fill = 0);

}  // namespace knap::ir
