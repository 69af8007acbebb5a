// NEON with the dot product and FP16 arithmetic: Cortex-A76 and A55.
#include "runtime/kernels/arm/conv_f16.h"
#include "runtime/kernels/arm/neon_table.h"

namespace knap::kernels {
namespace {

// Four channels at a time.
struct DotStep {
  static constexpr int kPixels = 6;
  int8x16_t weights[4];

  // As a float, the four bytes are loaded straight into a vector register's first lane.
  static float read(const std::byte* values) { return load<float>(values); }
  void add(int32x4_t (&sums)[4], float four) const {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v)
      asm("sdot %0.4s, %1.16b, %2.4b[0]" : "+w"(sums[v]) : "w"(weights[v]), "w"(four));
  }
};

}  // namespace

constinit const Kernels kSdot = neon_kernels(
    "sdot", {4, 1, 1, 0, stage_i8<int8_t>, tile_i8<DotStep>}, {1, 2, 2, 0, stage_f16, tile_f16});

}  // namespace knap::kernels
