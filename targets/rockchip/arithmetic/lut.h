#pragma once

#include "runtime/format/model_generated.h"
#include "runtime/npu/words.h"
#include "targets/rockchip/arithmetic/rules.h"

namespace knap::rockchip {

inline constexpr int kLutSteps = npu::kLutHalfEntries - 1;  // in each of its two tables
inline constexpr int kLutStep = 32;

// The step that each of the LUT's 1026 entries answers. Zero has two.
std::vector<int> lut_inputs(const Arithmetic& rules = {});

// Adds the LUT, and the twin's table of what comes out of it. False if that would be too long.
// A count is one step, unless the chip interpolates.
bool add_lut(const Arithmetic& rules, fb::NpuRequantT& requant, fb::NpuLutT lut);

// For a layer with a table: how its counts can leave as bytes, for the CPU to look up.
fb::NpuFallbackT fallback_for(const Arithmetic& rules, const fb::NpuRequantT& requant);

}  // namespace knap::rockchip
