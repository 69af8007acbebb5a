// AVX2 with the dot product of bytes: Alder Lake and later.
#include "runtime/kernels/x86/avx2_table.h"

namespace knap::kernels {
namespace {

[[gnu::always_inline]] inline void add_fours(__m256i& sum, __m256i values, __m256i weights) {
  asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(values), "x"(weights));
}

}  // namespace

constinit const Kernels kAvxVnni = avx2_kernels(
    "avxvnni",
    {4, 1, 1, 128, stage_unsigned, tile_i8<spill_sums<DenseStep<add_fours>>>, kTilePixels});

}  // namespace knap::kernels
