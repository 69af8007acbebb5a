// The chips that can be compiled for and simulated.
#pragma once

#include <string>

#include "targets/rockchip/chip.h"

namespace knap::targets {

// The first is the default target.
std::span<const rockchip::Chip* const> chips();
inline const rockchip::Chip& default_chip() { return *chips().front(); }

// By either of its names. Null if there is none.
const rockchip::Chip* find_chip(std::string_view name);

// For a name that is no target: the cause, and the way out.
std::string why_unsupported(std::string_view name, std::string_view cpu_choice = "--target cpu");

// The chips' names, then "cpu".
std::string target_names(std::string_view separator);

}  // namespace knap::targets
