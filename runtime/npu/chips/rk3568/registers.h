// A constant for each of the RK3568 NPU's register fields, such as cna::CONV_CON1::CONV_MODE. Each
// register also has its kOffset.
#pragma once

#include "runtime/npu/words.h"

namespace knap::rk3568 {

using npu::Field;

inline constexpr int kAtomBytes = 8;

// NOLINTBEGIN(readability-identifier-naming): the register table's names
#define KNAP_FIELD(name, low, width) inline constexpr Field name{kOffset, low, width, #name};
#define KNAP_REGISTER(block, name, offset, ...) \
  namespace block::name {                       \
  inline constexpr uint16_t kOffset = offset;   \
  __VA_ARGS__                                   \
  }
#include "runtime/npu/chips/rk3568/registers.def"
#undef KNAP_REGISTER
#undef KNAP_FIELD
// NOLINTEND(readability-identifier-naming)

}  // namespace knap::rk3568
