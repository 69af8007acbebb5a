// Plain NEON: Cortex-A53 and A72, and ARMv7.
#include "runtime/kernels/arm/conv_pairs.h"
#include "runtime/kernels/arm/elementwise.h"
#include "runtime/kernels/arm/variants.h"
#include "runtime/kernels/portable/conv_f32.h"
#include "runtime/kernels/portable/depthwise.h"
#include "runtime/kernels/portable/int8.h"
#include "runtime/kernels/portable/pixels.h"
#include "runtime/kernels/portable/product.h"
#include "runtime/kernels/portable/rows.h"
#include "runtime/kernels/portable/winograd.h"
#include "runtime/kernels/portable/winograd_i8.h"

#if defined(__aarch64__)
#include "runtime/kernels/arm/conv_f32.h"
#endif

namespace knap::kernels {

// aarch64 has 32 vector registers, and ARMv7 has 16.
constinit const Kernels kNeon = {
    .name = "neon",
    .conv_i8 = {1, 1, 2, 0, stage_i8<int16_t>, tile_i8<kSpillWidened>, 6},
    .depthwise_i8 = {1, 1, 2, 0, stage_i8<int16_t>, tile_i8<spill_steps<DepthwiseStep>>, 6},
    .paired_i8 = {kBlock, 1, 1, 0, copy_blocks, tile_i8<spill_pairs>, kPairedPixels},
#if defined(__aarch64__)
    .conv_f32 = {1, 1, 4, 0, stage_f32, tile_floats<GroupedMultiplyAdd>,
                 GroupedMultiplyAdd::kPixels},
#else
    .conv_f32 = {1, 1, 4, 0, stage_f32, tile_f32<2, 1, false>},
#endif
    .depthwise_f32 = {1, 1, 4, 0, stage_f32, tile_f32<(kIs64Bit ? 4 : 2), 1, true>, 4},
    .depthwise_row = depthwise_row,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .winograd_i8 = {winograd_input_i8, kSpillWidened, winograd_output_i8<finish_i8>},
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

}  // namespace knap::kernels
