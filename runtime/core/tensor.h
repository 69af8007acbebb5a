// What a tensor is, and where its elements lie.
#pragma once

#include <cstddef>
#include <string>

#include "runtime/core/shape.h"
#include "runtime/format/model_generated.h"

namespace knap {

using fb::Type;

// Channels per block on the CPU. For INT8 this is also most NPUs' layout; some have half as many.
inline constexpr int kLanes = 16;

// Blocks of one channel: the memory of a plain tensor, which an FP32 convolution can read. It suits
// a first layer, whose few channels would leave a block nearly empty.
inline constexpr int kPlanar = 1;

// The channels per block that a convolution of this type works on. FP16 follows the NPU.
constexpr int lanes_of(Type type) { return type == Type::F16 ? kLanes / 2 : kLanes; }

// 0 for a number that is no type.
int element_bytes(Type type);
bool is_float(Type type);

struct TensorType {
  Type type = Type::None;
  Shape shape;
  int lanes = 0;  // 0: plain. Otherwise NCHW, stored as N, C / lanes, H, W, lanes.

  Shape stored_shape() const;
  int64_t bytes() const { return stored_shape().count() * element_bytes(type); }
  bool operator==(const TensorType&) const = default;
};

// Refuses an unknown type, a bad shape and a bad layout.
void check_type(const TensorType& type);

struct View : TensorType {
  Shape strides;  // in elements, over stored_shape()
  std::byte* data = nullptr;

  static View dense(const TensorType& type, const void* data = nullptr);
  bool is_dense() const;
  // The only gaps that a blocked tensor can have follow its surfaces, which hold one block each.
  // Some NPUs need them. The pitch counts pixels.
  static View with_pitch(const TensorType& type, int64_t pitch, const void* data = nullptr);
  int64_t pitch() const { return strides[1] / lanes; }
  bool has_gaps() const { return lanes != 0 && shape.count() > 0 && pitch() != shape.count(2, 4); }
  // Of a blocked tensor: from its first byte to past its last.
  int64_t span_bytes() const;
  // A blocked tensor as the plain one that it is stored as.
  View stored() const;
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

std::string to_text(const TensorType& type);

namespace fb {
// NumPy's name: "float32".
std::string to_text(Type type);
}  // namespace fb

}  // namespace knap
