// The AVX2 kernels, which `avxvnni` shares but for its INT8 tiles.
#pragma once

#include "runtime/kernels/portable/conv_f32.h"
#include "runtime/kernels/portable/depthwise.h"
#include "runtime/kernels/portable/half.h"
#include "runtime/kernels/portable/int8.h"
#include "runtime/kernels/portable/pixels.h"
#include "runtime/kernels/portable/product.h"
#include "runtime/kernels/portable/rows.h"
#include "runtime/kernels/portable/winograd.h"
#include "runtime/kernels/x86/conv_i8.h"

namespace knap::kernels {
namespace {

constexpr Kernels avx2_kernels(const char* name, ConvKernel conv_i8) {
  return {
      .name = name,
      .conv_i8 = conv_i8,
      .depthwise_i8 = {2, 1, 2, 0, stage_shorts, tile_i8<spill_sums<DepthwiseStep, 4>>, 4},
      .conv_f32 = {1, 1, 4, 0, stage_f32, tile_f32<6, 1, false>, 6},
      .depthwise_f32 = {1, 1, 4, 0, stage_f32, tile_f32<4, 1, true>},
      .depthwise_row = depthwise_row,
      .winograd_input = winograd_input,
      .winograd_output = winograd_output,
      .multiply = multiply<6, 2>,
      .activate = activate,
      .softmax = softmax,
      .normalize = normalize,
      .quantize = quantize,
      .dequantize = dequantize,
      .lookup_i8 = lookup<int8_t>,
      .lookup_f32 = lookup<float>,
      .npu_add = npu_add,
      .npu_multiply = npu_multiply,
      .widen_halves = widen_halves,
      .narrow_to_halves = narrow_to_halves,
      .combine = combine,
      .pixels = kPixelKernels,
  };
}

}  // namespace
}  // namespace knap::kernels
