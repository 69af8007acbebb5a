#include "compiler/import/packed_integers.h"

#include "compiler/ir/fold.h"

namespace knap::import {

std::optional<Packing> packing_of(int64_t onnx_type) {
  // Newer than some libonnx releases.
  enum Number : int64_t { kUint4 = 21, kInt4 = 22, kUint2 = 25, kInt2 = 26 };
  if (onnx_type == kUint4 || onnx_type == kInt4) return Packing{4, onnx_type == kInt4};
  if (onnx_type == kUint2 || onnx_type == kInt2) return Packing{2, onnx_type == kInt2};
  return std::nullopt;
}

ir::Data unpacked(const std::byte* packed, int64_t count, Packing packing) {
  const auto [data, bytes] = ir::allocate(count);
  const int levels = 1 << packing.bits;
  for (int64_t i = 0, bit = 0; i < count; ++i, bit += packing.bits) {
    const int value = (std::to_integer<int>(packed[bit / 8]) >> (bit % 8)) & (levels - 1);
    bytes[i] = static_cast<std::byte>(value > packing.highest() ? value - levels : value);
  }
  return data;
}

ir::Data packed(const std::byte* values, int64_t count, Packing packing) {
  const auto [data, bytes] = ir::allocate(packing.bytes_for(count));
  const auto mask = static_cast<std::byte>((1 << packing.bits) - 1);
  for (int64_t i = 0, bit = 0; i < count; ++i, bit += packing.bits)
    bytes[bit / 8] |= (values[i] & mask) << (bit % 8);
  return data;
}

}  // namespace knap::import
