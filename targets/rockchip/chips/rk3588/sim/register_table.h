// registers.def as data.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/npu/chips/rk3588/registers.h"

namespace knap::rk3588 {

struct Register {
  const char* block;
  const char* name;
  uint16_t offset;
  std::vector<npu::Field> fields;

  // The bits that belong to a field.
  uint32_t mask() const;
  // Such as "CNA CONV_CON1".
  std::string title() const;
};

// By rising offset.
std::span<const Register> all_registers();
// Null if there is none.
const Register* find_register(uint16_t offset);

}  // namespace knap::rk3588
