#pragma once

#include "targets/rockchip/sim/int8_units.h"
#include "targets/rockchip/sim/whole_tasks.h"

namespace knap::rockchip::sim {

// The PPU's registers are in the same places on the chips that compute in INT8 only. `fault` names
// a window that hangs the chip.
Int8Pooling decode_pooling(const WholeTask& task, const char* fault);
void run_pooling(const WholeTask& task, const Int8Pooling& pool, Traffic& traffic);

}  // namespace knap::rockchip::sim
