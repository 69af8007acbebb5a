#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace knap::rk3588 {

// One line a command word, with its nonzero fields by name. A run of LUT entries takes one line.
std::string disassemble(std::span<const uint64_t> words);

}  // namespace knap::rk3588
