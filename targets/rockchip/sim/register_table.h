// A chip's registers.def as data.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/npu/words.h"

namespace knap::rockchip {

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

class RegisterTable {
 public:
  // By rising offset. The fields need no offset of their own.
  explicit RegisterTable(std::vector<Register> registers);

  std::span<const Register> all() const { return registers_; }
  // Null if there is none.
  const Register* find(uint16_t offset) const;
  // A line for each word, but one for a row of LUT entries.
  std::string disassemble(std::span<const uint64_t> words) const;

 private:
  std::string describe(uint64_t word) const;

  std::vector<Register> registers_;
};

}  // namespace knap::rockchip
