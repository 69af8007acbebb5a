// The NEON kernels, which `sdot` shares but for two dense tiles.
#pragma once

#include "runtime/kernels/arm/conv_i8.h"
#include "runtime/kernels/arm/elementwise.h"
#include "runtime/kernels/arm/variants.h"
#include "runtime/kernels/portable/conv_f32.h"
#include "runtime/kernels/portable/int8.h"
#include "runtime/kernels/portable/pixels.h"
#include "runtime/kernels/portable/product.h"
#include "runtime/kernels/portable/rows.h"
#include "runtime/kernels/portable/winograd.h"

namespace knap::kernels {
namespace {

// aarch64 has 32 vector registers, and ARMv7 has 16.
constexpr Kernels neon_kernels(const char* name, ConvKernel conv_i8, ConvKernel conv_f16 = {}) {
  return {
      .name = name,
      .conv_i8 = conv_i8,
      .depthwise_i8 = {1, 1, 2, 0, stage_i8<int16_t>, tile_i8<DepthwiseStep>},
      .conv_f32 = {1, 1, 4, 0, stage_f32, tile_f32<(kIs64Bit ? 6 : 2), 1, false>},
      .depthwise_f32 = {1, 1, 4, 0, stage_f32, tile_f32<(kIs64Bit ? 4 : 2), 1, true>},
      .conv_f16 = conv_f16,
      .winograd_input = winograd_input,
      .winograd_output = winograd_output,
      .multiply = multiply<(kIs64Bit ? 6 : 2), 4>,
      .activate = activate,
      .softmax = softmax,
      .normalize = normalize,
      .quantize = quantize_floats,
      .dequantize = dequantize_bytes,
      .lookup_i8 = look_up_bytes,
      .lookup_f32 = lookup<float>,
      .npu_add = add_like_npu,
      .npu_multiply = npu_multiply,
      .widen_halves = halves_to_floats,
      .narrow_to_halves = floats_to_halves,
      .combine = combine,
      .pixels = kPixelKernels,
  };
}

}  // namespace
}  // namespace knap::kernels
