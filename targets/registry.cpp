#include "targets/registry.h"

#include "runtime/model.h"
#include "targets/rockchip/chips/rk3588/chip.h"

namespace knap::targets {

std::span<const rockchip::Chip* const> chips() {
  static const std::array all = {&rk3588::chip()};
  return all;
}

const rockchip::Chip* find_chip(std::string_view name) {
  for (const rockchip::Chip* chip : chips()) {
    if (&chip->npu == npu::find_chip(name)) return chip;
  }
  return nullptr;
}

std::string target_names(std::string_view separator) {
  std::string names;
  for (const rockchip::Chip* chip : chips()) names += join_text(chip->npu.name, separator);
  return join_text(names, kCpuTarget);
}

}  // namespace knap::targets
