// Estimated microseconds on one core at 1 GHz. docs/rk3588.md has where the constants come from.
#pragma once

#include "targets/rk3588/encoder/schedule.h"

namespace knap::rk3588::cost {

inline constexpr float kLayer = 30;
// A job's round trip through the kernel.
inline constexpr float kJob = 54;

// Each without kLayer.
float convolution(const ConvProblem& problem, bool with_lut);
float elementwise(int64_t bytes_moved);
float look_up(int64_t outputs);
float pooling(int64_t atoms_read);

// A rough figure for the RK3588's big cores, good only for telling cheap layers from dear ones.
float on_cpu(int64_t macs, int64_t bytes_moved);

}  // namespace knap::rk3588::cost
