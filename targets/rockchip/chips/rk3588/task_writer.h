#pragma once

#include <map>

#include "runtime/npu/chips/rk3588/registers.h"
#include "targets/rockchip/schedule/tasks.h"

namespace knap::rk3588 {

using rockchip::Address;

// The registers of one task. The layers' limits keep each value inside its field; one that
// is not is an internal error, and never cut.
class TaskWriter {
 public:
  explicit TaskWriter(npu::Blocks blocks) : blocks_(blocks) {}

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
