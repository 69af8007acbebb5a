// Plain NEON: Cortex-A53 and A72, and ARMv7.
#include "runtime/kernels/arm/neon_table.h"

namespace knap::kernels {

constinit const Kernels kNeon =
    neon_kernels("neon", {1, 1, 2, 0, stage_i8<int16_t>, tile_i8<WideningStep>});

}  // namespace knap::kernels
