// Walks over strided tensors, so that operators only need dense inner loops.
#pragma once

#include "runtime/ops/op.h"

namespace knap {

// The type of an elementwise result: the inputs share a layout, and their shapes broadcast.
TensorType elementwise_type(Type type, const Types& in);
bool layouts_agree(const Types& in);

// `in` stretched to `shape`, both plain.
View broadcast_view(const View& in, const Shape& shape);

// Calls `body` on dense runs that cover the output, with up to three inputs broadcast to it.
using ElementRun = FunctionRef<void(const void* const* in, void* out, int64_t count)>;
void map_elements(const Call& call, ElementRun body);

// The same for a `body` that takes and gives floats. FP16 operands are converted around it.
void map_floats(const Call& call, ElementRun body);

// The views have one shape and element size.
void copy_view(const View& from, const View& to, ThreadPool& pool);

// Calls `body` with a value of the unsigned type that is `bytes` wide.
template <class Body>
void with_word(int bytes, const Body& body) {
  switch (bytes) {
    case 1:
      return body(uint8_t{});
    case 2:
      return body(uint16_t{});
    case 4:
      return body(uint32_t{});
    default:
      return body(uint64_t{});
  }
}

// Calls `body` with `bytes`, as a constant if it is a usual size, so that copies of it are inlined.
template <class Body>
void with_fixed_size(int64_t bytes, const Body& body) {
  if (bytes == 4) return body(std::integral_constant<int64_t, 4>());
  if (bytes == 8) return body(std::integral_constant<int64_t, 8>());
  if (bytes == 16) return body(std::integral_constant<int64_t, 16>());
  if (bytes == 32) return body(std::integral_constant<int64_t, 32>());
  if (bytes == 64) return body(std::integral_constant<int64_t, 64>());
  body(bytes);
}

// Splits 0..count into ranges that are worth a thread each, given the cost of one item in
// simple operations, and calls `body(first, end, worker)` on them.
void for_ranges(ThreadPool& pool, int64_t count, int64_t item_cost,
                FunctionRef<void(int64_t first, int64_t end, int worker)> body);

}  // namespace knap
