#include "targets/rockchip/arithmetic/lut.h"

#include <cmath>

#include "runtime/ops/op.h"

namespace knap::rockchip {

std::vector<int> lut_inputs() {
  std::vector<int> counts;
  for (const int first : {-kLutSteps, 0}) {
    for (int count = first; count <= first + kLutSteps; ++count) counts.push_back(count);
  }
  return counts;
}

bool add_lut(fb::NpuRequantT& requant, fb::NpuLutT lut) {
  constexpr int kMaxCount = 1 << 15;
  const kernels::NpuOutput output = npu_output(requant.output);
  requant.low = -kLutSteps;
  for (int count = -kLutSteps; count <= kLutSteps || (lut.slope > 0 && requant.table.back() < 127);
       ++count) {
    if (count > kMaxCount) return false;
    const int entry =
        count < 0 ? count + kLutSteps : std::min(count, kLutSteps) + npu::kLutHalfEntries;
    const int value = lut.entries[entry] + std::max(count - kLutSteps, 0) * 32 * lut.slope;
    requant.table.push_back(static_cast<int8_t>(
        std::clamp(std::round(value * output.gain) + output.zero, -128.0, 127.0)));
    requant.high = count;
  }
  requant.lut = std::make_unique<fb::NpuLutT>(std::move(lut));
  return true;
}

}  // namespace knap::rockchip
