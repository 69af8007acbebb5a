// What the self-test runs.
#pragma once

#include <span>

#include "targets/rk3588/selftest/probe.h"

namespace knap::rk3588 {

struct Trial {
  const char* name;
  const char* evidence;  // how well it is proven by others
  void (*build)(Probe& probe);
};

// Everything that the compiler emits, best proven first. The NPU must match the CPU.
std::span<const Trial> features();

// What nobody has published. Each halves the bytes -128..127 in one stage, to show its rounding.
std::span<const Trial> rounding_questions();

}  // namespace knap::rk3588
