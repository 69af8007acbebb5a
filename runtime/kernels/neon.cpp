// Plain NEON: Cortex-A53 and A72, and ARMv7.
#include "runtime/kernels/arm/conv_pairs.h"
#include "runtime/kernels/arm/neon_table.h"
#include "runtime/kernels/portable/winograd_i8.h"

namespace knap::kernels {

constinit const Kernels kNeon = [] {
  Kernels kernels =
      neon_kernels("neon", {1, 1, 2, 0, stage_i8<int16_t>, tile_i8<kSpillWidened>, 6});
  kernels.paired_i8 = {kBlock, 1, 1, 0, copy_blocks, tile_i8<spill_pairs>, kPairedPixels};
  kernels.winograd_i8 = {winograd_input_i8, kSpillWidened, winograd_output_i8<finish_i8>};
  return kernels;
}();

}  // namespace knap::kernels
