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

}  // namespace knap::kernels
