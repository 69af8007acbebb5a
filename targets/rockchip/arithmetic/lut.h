#pragma once

#include "runtime/format/model_generated.h"
#include "runtime/npu/words.h"

namespace knap::rockchip {

inline constexpr int kLutSteps = npu::kLutHalfEntries - 1;  // on each side of zero

// The count that each of the LUT's 1026 entries answers. Zero has two.
std::vector<int> lut_inputs();

// Adds the LUT, and the twin's table of what comes out of it. False if that would be too long.
bool add_lut(fb::NpuRequantT& requant, fb::NpuLutT lut);

}  // namespace knap::rockchip
