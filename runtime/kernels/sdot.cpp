// NEON with the dot product and FP16 arithmetic: Cortex-A76 and A55.
#include "runtime/kernels/arm/conv_dot.h"
#include "runtime/kernels/arm/conv_f16.h"
#include "runtime/kernels/arm/neon_table.h"

namespace knap::kernels {

constinit const Kernels kSdot = [] {
  Kernels kernels = neon_kernels("sdot", {4, 1, 1, 0, copy_blocks, tile_dot, kLanePixels});
  kernels.depthwise_3x3 = {4, 1, 1, 0, copy_blocks, tile_3x3, 1, true};
  kernels.conv_f16 = {1, 2, 2, 0, stage_f16, tile_f16, kLanePixels};
  return kernels;
}();

}  // namespace knap::kernels
