// What every part of the simulator uses: its types.
#pragma once

#include <cstdint>

#include "runtime/core/half.h"
#include "runtime/core/shape.h"
#include "runtime/npu/chips/rk3588/registers.h"
#include "targets/rockchip/sim/access.h"
#include "targets/rockchip/sim/rounding.h"

namespace knap::rk3588::sim {

using namespace rockchip::sim;

// The values of the precision fields.
inline constexpr int kInt8 = 0;
inline constexpr int kInt16 = 1;
inline constexpr int kFp16 = 2;
inline constexpr int kInt32 = 4;
inline constexpr int kFp32 = 5;

// Of a cube in the DPU or PPU, whose fields go up to 8192.
inline constexpr int kLargestProvenSide = 8176;

constexpr int bytes_of(int64_t precision) {
  return precision == kInt8 ? 1 : precision <= kFp16 ? 2 : 4;
}
constexpr int lanes_of(int64_t precision) { return kAtomBytes / bytes_of(precision); }

constexpr int64_t divide_up(int64_t x, int64_t n) { return (x + n - 1) / n; }

}  // namespace knap::rk3588::sim
