#pragma once

#include <map>

#include "runtime/npu/chips/rk3588/registers.h"
#include "runtime/npu/register_values.h"
#include "targets/rockchip/schedule/tasks.h"

namespace knap::rk3588 {

using rockchip::Address;

// The registers of one task. The layers' limits keep each value inside its field.
class TaskWriter : public npu::RegisterValues {
 public:
  explicit TaskWriter(npu::Blocks blocks) : blocks_(blocks) {}

  void point(npu::Field field, Address address);

  // Writes every register of the started blocks, as they keep stale values otherwise.
  void append_to(fb::NpuCodeT& code) const;

 private:
  npu::Blocks blocks_;
  std::map<uint16_t, Address> addresses_;
};

}  // namespace knap::rk3588
