#pragma once

#include "runtime/kernels/kernels.h"

namespace knap::kernels {

// Bits of AT_HWCAP, which the headers of an older SDK may lack.
inline constexpr unsigned kHasNeon = 1U << 12;        // ARMv7
inline constexpr unsigned kHasHalves = 3U << 9;       // aarch64: FPHP and ASIMDHP
inline constexpr unsigned kHasDotProduct = 1U << 20;  // aarch64

extern const Kernels kNeon;
const Kernels& sdot_kernels();  // only a core that has them may call this

}  // namespace knap::kernels
