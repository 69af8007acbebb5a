#pragma once

#include <map>

#include "runtime/npu/registers.h"
#include "targets/rk3588/encoder/layer.h"

namespace knap::rk3588 {

struct Address {
  fb::NpuBase base = fb::NpuBase::Input;
  uint16_t operand = 0;
  int64_t offset = 0;

  Address operator+(int64_t bytes) const { return {base, operand, offset + bytes}; }
};

// The registers of one task. A value too large for its field is Unsupported, never cut.
class Task {
 public:
  explicit Task(npu::Blocks blocks) : blocks_(blocks) {}

  void set(npu::Field field, int64_t value);
  void set_signed(npu::Field field, int64_t value);
  void point(npu::Field field, Address address);

  // Writes every register of the started blocks, as they keep stale values otherwise.
  void append_to(fb::NpuCodeT& code) const;

 private:
  npu::Blocks blocks_;
  std::map<uint16_t, uint32_t> values_;
  std::map<uint16_t, Address> addresses_;
};

}  // namespace knap::rk3588
