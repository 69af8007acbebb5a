#include "runtime/core/tensor.h"

#include "runtime/core/error.h"

namespace knap {
namespace {

struct TypeFacts {
  const char* name = "unknown";
  int bytes = 0;
};

TypeFacts facts(Type type) {
  static constexpr std::array<TypeFacts, 14> kFacts = {{{},
                                                        {"float32", 4},
                                                        {"uint8", 1},
                                                        {"int8", 1},
                                                        {"uint16", 2},
                                                        {"int16", 2},
                                                        {"int32", 4},
                                                        {"int64", 8},
                                                        {},
                                                        {"bool", 1},
                                                        {"float16", 2},
                                                        {"float64", 8},
                                                        {"uint32", 4},
                                                        {"uint64", 8}}};
  const auto index = static_cast<size_t>(type);
  return index < kFacts.size() ? kFacts[index] : TypeFacts{};
}

}  // namespace

int element_bytes(Type type) { return facts(type).bytes; }

bool is_float(Type type) { return type == Type::F32 || type == Type::F16 || type == Type::F64; }

std::string fb::to_text(Type type) { return facts(type).name; }

Shape TensorType::stored_shape() const {
  if (lanes == 0) return shape;
  return {shape[0], ceil_div(shape[1], lanes), shape[2], shape[3], lanes};
}

void check_type(const TensorType& type) {
  require(element_bytes(type.type) > 0, "a tensor has an unknown element type");
  check_shape(type.shape);
  if (type.lanes == 0) return;
  require(type.shape.rank() == 4 &&
              (type.lanes == kLanes || type.lanes == kLanes / 2 || type.lanes == kPlanar),
          "a tensor has an unknown layout");
  check_shape(type.stored_shape());
}

View View::dense(const TensorType& type, const void* data) {
  return {type, dense_strides(type.stored_shape()),
          static_cast<std::byte*>(const_cast<void*>(data))};
}

View View::with_pitch(const TensorType& type, int64_t pitch, const void* data) {
  View view = dense(type, data);
  if (pitch == type.shape.count(2, 4)) return view;
  view.strides[1] = pitch * type.lanes;
  view.strides[0] = view.strides[1] * ceil_div(type.shape[1], type.lanes);
  return view;
}

int64_t View::span_bytes() const {
  if (!has_gaps() || shape.count() == 0) return bytes();
  return ((stored_shape().count(0, 2) - 1) * pitch() + shape.count(2, 4)) * lanes *
         element_bytes(type);
}

bool View::is_dense() const {
  const Shape dims = stored_shape();
  const Shape expected = dense_strides(dims);
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (dims[axis] > 1 && strides[axis] != expected[axis]) return dims.count() == 0;
  }
  return true;
}

View View::stored() const { return {{type, stored_shape(), 0}, strides, data}; }

std::string to_text(const TensorType& type) {
  return join_text(type.type, " ", type.shape, type.lanes != 0 ? " blocked" : "");
}

}  // namespace knap
