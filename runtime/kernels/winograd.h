// Winograd's F(4x4, 3x3) for FP32: a patch of 6x6 inputs gives 4x4 outputs for 36 multiplies, not
// 144. The points are 0, +-kNear, +-kFar and infinity, which round less than the usual +-1 and +-2.
#pragma once

#include "runtime/kernels/kernels.h"

namespace knap::kernels {

inline constexpr int kPatchInputs = 6;
inline constexpr int kPatchOutputs = 4;
inline constexpr int kPatchPoints = kPatchInputs * kPatchInputs;
inline constexpr float kNear = 0.625F;
inline constexpr float kFar = 1.5F;

// Consecutive patches of one channel block, in row-major order. Steps are in floats.
struct Patches {
  float* points;  // [point][patch][channel]
  ptrdiff_t point_step;
  float* surface;  // [row][column][channel]
  int height;
  int width;
  int top;  // where the first patch of the surface starts; negative in the padding
  int left;
  int per_row;
  int first;
  int count;
  // For outputs.
  const float* bias;
  const float* residual;  // laid out like the surface
  const Epilogue* epilogue;
};

inline constexpr int kPatchBatch = 24;  // whole tiles on every instruction set

// The same for INT8, and exact. The points are 0, +-1, +-2 and infinity, where inputs and weights
// fit 16 bits. Sums wrap, and come out 576 = 9 * 64 times too large. The 9 has an inverse modulo
// 2^32, and the 64 costs six bits.
inline constexpr int64_t kLargestPatchSum = (1 << 25) - 1;

// Consecutive patches of one channel block, at most kPatchBatch.
struct BytePatches {
  std::byte* points;     // [point][patch][channel]: 16 bits each for inputs, and 32 for sums
  ptrdiff_t point_step;  // in bytes
  int height;
  int width;
  int per_row;
  int first;
  int count;
  // For inputs.
  const int8_t* surface;
  int top;
  int left;
  int8_t padding;
};

}  // namespace knap::kernels
