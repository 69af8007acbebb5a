// AVX2 and FMA. INT8 is widened to 16 bits, as the 8-bit multiply of AVX2 saturates.
#include <immintrin.h>

#include "runtime/kernels/portable/conv_f32.h"
#include "runtime/kernels/portable/half.h"
#include "runtime/kernels/portable/int8.h"
#include "runtime/kernels/portable/pixels.h"
#include "runtime/kernels/portable/product.h"
#include "runtime/kernels/portable/rows.h"
#include "runtime/kernels/portable/winograd.h"

namespace knap::kernels {
namespace {

// Eight channels of two neighbouring pixels, as pairs.
inline __m256i pair_pixels(const std::byte* channels) {
  const __m256i left = _mm256_cvtepu16_epi32(load<__m128i>(channels));
  const __m256i right = _mm256_cvtepu16_epi32(load<__m128i>(channels + 2 * kBlock));
  return _mm256_or_si256(left, _mm256_slli_epi32(right, 16));
}

template <bool Depthwise>
void tile_i8(const Tile& tile) {
  constexpr int kPixels = 4;
  constexpr int kBatch = 16;  // pixels that share one pass of the epilogue
  for (int first = 0; first < tile.pixel_count; first += kBatch) {
    const int pixels = tile.pixel_count - first < kBatch ? tile.pixel_count - first : kBatch;
    alignas(32) int32_t spilled[kBatch][kBlock];
    for (int done = 0; done < pixels; done += kPixels) {
      const std::byte* windows[kPixels];
      Ints sums[kPixels][2];
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p) {
        windows[p] = tile.input + tile.pixels[first + done + p];
        sums[p][0] = static_cast<const Ints*>(tile.bias)[0];
        sums[p][1] = static_cast<const Ints*>(tile.bias)[1];
      }
      const auto* weights = static_cast<const __m256i*>(tile.weights);
      for (int step = 0; step < tile.step_count; ++step, weights += 2) {
        const ptrdiff_t offset = tile.steps[step];
#pragma GCC unroll 8
        for (int p = 0; p < kPixels; ++p) {
#pragma GCC unroll 2
          for (int half = 0; half < 2; ++half) {
            const __m256i x = Depthwise ? pair_pixels(windows[p] + offset + half * kBlock)
                                        : _mm256_set1_epi32(load<int32_t>(windows[p] + offset));
            sums[p][half] = reinterpret_cast<Ints>(_mm256_add_epi32(
                reinterpret_cast<__m256i>(sums[p][half]), _mm256_madd_epi16(x, weights[half])));
          }
        }
      }
#pragma GCC unroll 8
      for (int p = 0; p < kPixels; ++p) {
        store(&spilled[done + p][0], sums[p][0]);
        store(&spilled[done + p][kWidth], sums[p][1]);
      }
    }
    store_i8(tile, spilled[0], 0, first, pixels);
  }
}

}  // namespace

const Kernels kAvx2 = {
    .name = "avx2",
    .conv_i8 = {2, 1, 2, 0, stage_i8<int16_t>, tile_i8<false>},
    .depthwise_i8 = {2, 1, 2, 0, stage_i8<int16_t>, tile_i8<true>},
    .conv_f32 = {1, 1, 4, 0, stage_f32, tile_f32<6, 1, false>},
    .depthwise_f32 = {1, 1, 4, 0, stage_f32, tile_f32<4, 1, true>},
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

}  // namespace knap::kernels
