// Integers of 4 and 2 bits, which files hold several to a byte, lowest first. In the graph each
// takes a byte.
#pragma once

#include "compiler/ir/graph.h"

namespace knap::import {

struct Packing {
  int bits;
  bool is_signed;

  Type byte_type() const { return is_signed ? Type::I8 : Type::U8; }
  int lowest() const { return is_signed ? -(1 << (bits - 1)) : 0; }
  int highest() const { return lowest() + (1 << bits) - 1; }
  int64_t bytes_for(int64_t count) const { return ceil_div(count, 8 / bits); }
};

// From ONNX's number of a type. Nothing for any other.
std::optional<Packing> packing_of(int64_t onnx_type);

ir::Data unpacked(const std::byte* packed, int64_t count, Packing packing);
ir::Data packed(const std::byte* values, int64_t count, Packing packing);

}  // namespace knap::import
