// Kernels for any CPU, and the definition that the other INT8 tiles are tested against.
#include "runtime/kernels/portable/conv_f32.h"
#include "runtime/kernels/portable/depthwise.h"
#include "runtime/kernels/portable/half.h"
#include "runtime/kernels/portable/int8.h"
#include "runtime/kernels/portable/pixels.h"
#include "runtime/kernels/portable/product.h"
#include "runtime/kernels/portable/rows.h"
#include "runtime/kernels/portable/winograd.h"

namespace knap::kernels {
namespace {

template <bool Depthwise>
void tile_i8(const Tile& tile) {
  for (int pixel = 0; pixel < tile.pixel_count; ++pixel) {
    // Unsigned, so that overflow wraps as it does in vector registers.
    uint32_t sums[kBlock];
    __builtin_memcpy(sums, tile.bias, sizeof sums);
    const auto* window = reinterpret_cast<const int8_t*>(tile.input + tile.pixels[pixel]);
    const auto* weights = static_cast<const int8_t*>(tile.weights);
    for (int step = 0; step < tile.step_count; ++step, weights += kBlock) {
      const int8_t* values = window + tile.steps[step];
#pragma GCC unroll 1  // unrolled first, it would not be vectorised
      for (int c = 0; c < kBlock; ++c) sums[c] += values[Depthwise ? c : 0] * weights[c];
    }
    store_i8(tile, reinterpret_cast<int32_t*>(sums), 0, pixel, 1);
  }
}

}  // namespace

const Kernels kScalar = {
    .name = "scalar",
    .conv_i8 = {1, 1, 1, 0, stage_i8<int8_t>, tile_i8<false>},
    .depthwise_i8 = {1, 1, 1, 0, stage_i8<int8_t>, tile_i8<true>},
    .conv_f32 = {1, 1, 4, 0, stage_f32, tile_f32<2, 1, false>},
    .depthwise_f32 = {1, 1, 4, 0, stage_f32, tile_f32<2, 1, true>},
    .depthwise_row = depthwise_row,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .multiply = multiply<2, 4>,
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

}  // namespace knap::kernels
