// What the blocks see while one task runs: its registers, and memory with every access checked.
#pragma once

#include "targets/rockchip/chips/rk3588/sim/register_file.h"

namespace knap::rk3588::sim {

class Task : public Traffic {
 public:
  Task(const RegisterFile& registers, const Traffic& so_far)
      : Traffic(so_far), registers_(registers) {}

  int64_t operator[](Field field) const { return field.of(whole(field)); }
  bool on(Field field) const { return (*this)[field] != 0; }
  int64_t signed_value(Field field) const { return sign_extend((*this)[field], field.width); }
  // The register that holds the field. For addresses and strides that is the value in bytes.
  uint32_t whole(Field field) const { return registers_.value(field.offset); }
  // For sizes that several blocks are told separately.
  void expect_value(Field field, int64_t wanted) const;

  const Lut& lut() const { return registers_.lut(); }

 private:
  const RegisterFile& registers_;
};

}  // namespace knap::rk3588::sim
