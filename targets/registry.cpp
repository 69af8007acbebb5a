#include "targets/registry.h"

#include "runtime/model.h"
#include "targets/rockchip/chips/rk3568/chip.h"
#include "targets/rockchip/chips/rk3576/chip.h"
#include "targets/rockchip/chips/rk3588/chip.h"

namespace knap::targets {

std::span<const rockchip::Chip* const> chips() {
  static const std::array all = {&rk3588::chip(), &rk3576::chip(), &rk3568::chip()};
  return all;
}

const rockchip::Chip* find_chip(std::string_view name) {
  for (const rockchip::Chip* chip : chips()) {
    if (&chip->npu == npu::find_chip(name)) return chip;
  }
  return nullptr;
}

std::string why_unsupported(std::string_view name, std::string_view cpu_choice) {
  constexpr const char *kUnpublished = "nothing about its registers is published",
                       *kTooLittle =
                           "only layers with sides and channels up to 128 have been run on it "
                           "without the vendor's tools",
                       *kOtherDesign =
                           "it is another maker's design, which shares nothing with the later ones";
  constexpr std::pair<std::string_view, const char*> kOthers[] = {
      {"rk3562", kUnpublished}, {"rv1103", kTooLittle},   {"rv1106", kTooLittle},
      {"rv1109", kOtherDesign}, {"rv1126", kOtherDesign}, {"rk1808", kOtherDesign}};
  for (const auto& [other, reason] : kOthers) {
    if (name != other) continue;
    return join_text("the NPU of the ", name, " is not supported, as ", reason, ". Use ",
                     cpu_choice, ", best in INT8, and the ",
                     name.starts_with("rv") ? "armv7" : "aarch64", " runtime on the board");
  }
  return join_text("there is no back end for '", name, "'; use ", cpu_choice,
                   ", which runs on any board, or ", npu::list_of_chips(&npu::Chip::name));
}

std::string target_names(std::string_view separator) {
  std::string names;
  for (const rockchip::Chip* chip : chips()) names += join_text(chip->npu.name, separator);
  return join_text(names, kCpuTarget);
}

}  // namespace knap::targets
