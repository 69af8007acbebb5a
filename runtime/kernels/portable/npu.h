// The NPU's integer arithmetic, and its FP16 storage. Its products take up to 47 bits, which a
// double holds exactly and, unlike a 64-bit integer, vectorises everywhere.
#pragma once

#include "runtime/kernels/kernels.h"
#include "runtime/kernels/portable/vector.h"

namespace knap::kernels {
namespace {

inline int8_t convert_output(double value, NpuOutput output) {
  const double scaled = clamp<double>(value * output.gain, -128 - output.zero, 127 - output.zero);
  return static_cast<int8_t>(static_cast<int32_t>(scaled + __builtin_copysign(0.5, scaled)) +
                             output.zero);
}

// Finishes `pixels` pixels of one block. `sums` is overwritten.
inline void store_npu(const Tile& tile, int32_t* __restrict sums, int block, int first,
                      int pixels) {
  constexpr double kMagic = 0x1.8p52;
  const Epilogue epilogue = *tile.epilogue;
  const ptrdiff_t offset = block * tile.block_stride + ptrdiff_t{first} * kBlock;
  auto* __restrict out = reinterpret_cast<int8_t*>(tile.output + offset);
  double gains[kBlock];
  for (int c = 0; c < kBlock; ++c) gains[c] = tile.scales[block * kBlock + c];
  const int count = pixels * kBlock;
  for (int at = 0; at < count; at += kBlock) {
#pragma GCC unroll 1  // unrolled first, it would not be vectorised
    for (int c = 0; c < kBlock; ++c) {
      const double held = clamp<double>(sums[at + c] * gains[c], epilogue.low, epilogue.high);
      sums[at + c] = static_cast<int32_t>(held + kMagic - kMagic);
    }
  }
  if (epilogue.table != nullptr) {
#pragma GCC unroll 16
    for (int i = 0; i < count; ++i) out[i] = epilogue.table[ptrdiff_t{sums[i]} - epilogue.low];
  } else if (epilogue.residual == Residual::kNone) {
    for (int i = 0; i < count; ++i) out[i] = convert_output(sums[i], epilogue.npu_output);
  } else {
    const auto* __restrict residual = reinterpret_cast<const int8_t*>(tile.residual + offset);
    const double gain = epilogue.residual_gain;
    for (int i = 0; i < count; ++i)
      out[i] = convert_output(sums[i] + (residual[i] - epilogue.zero) * gain, epilogue.npu_output);
  }
}

inline void npu_multiply(const NpuPair& shared, const int8_t* a, const int8_t* b, int8_t* out,
                         ptrdiff_t count) {
  const NpuPair sum = shared;
  for (ptrdiff_t i = 0; i < count; ++i)
    out[i] = convert_output((a[i] - sum.zero_a) * (b[i] - sum.zero_b) * sum.gain_b, sum.output);
}

inline void npu_add(const NpuPair& shared, const int8_t* a, const int8_t* b, int8_t* out,
                    ptrdiff_t count) {
  const NpuPair sum = shared;
  for (ptrdiff_t i = 0; i < count; ++i) {
    out[i] = convert_output((a[i] - sum.zero_a) * sum.gain_a + (b[i] - sum.zero_b) * sum.gain_b,
                            sum.output);
  }
}

}  // namespace
}  // namespace knap::kernels
