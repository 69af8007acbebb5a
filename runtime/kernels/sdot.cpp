// NEON with the dot product and FP16 arithmetic: Cortex-A76 and A55.
#include "runtime/kernels/arm/conv_dot.h"
#include "runtime/kernels/arm/conv_f16.h"
#include "runtime/kernels/arm/conv_f32.h"
#include "runtime/kernels/arm/variants.h"

namespace knap::kernels {

const Kernels& sdot_kernels() {
  static const Kernels sdot = [] {
    Kernels kernels = kNeon;
    kernels.name = "sdot";
    kernels.conv_i8 = {4, 1, 1, 0, copy_blocks, tile_dot, kLanePixels};
    kernels.depthwise_3x3 = {4, 1, 1, 0, copy_blocks, tile_3x3, 1, true};
    kernels.paired_i8 = {};
    kernels.winograd_i8 = {};
    kernels.conv_f32 = {1, 1, 4, 0, stage_f32, tile_floats<MultiplyAdd>, kLanePixels};
    kernels.conv_f16 = {1, 2, 2, 0, stage_f16, tile_f16, kLanePixels};
    return kernels;
  }();
  return sdot;
}

}  // namespace knap::kernels
