// AVX2 and FMA. INT8 is widened to 16 bits, as the 8-bit multiply of AVX2 saturates.
#include "runtime/kernels/portable/winograd_i8.h"
#include "runtime/kernels/x86/avx2_table.h"

namespace knap::kernels {

constinit const Kernels kAvx2 = [] {
  constexpr auto kSpill = spill_sums<DenseStep<add_pairs>>;
  Kernels kernels = avx2_kernels("avx2", {2, 1, 2, 0, stage_shorts, tile_i8<kSpill>, kTilePixels});
  kernels.winograd_i8 = {winograd_input_i8, kSpill, winograd_output_i8<finish_i8>};
  return kernels;
}();

}  // namespace knap::kernels
