#include "targets/rockchip/arithmetic/lut.h"

#include <cmath>

#include "runtime/ops/op.h"
#include "targets/rockchip/arithmetic/multipliers.h"

namespace knap::rockchip {
namespace {

// The counts outside which a table no longer changes. They hold zero.
std::pair<int, int> changing_counts(const fb::NpuRequantT& requant) {
  const auto at = [&](int count) { return requant.table[count - requant.low]; };
  int low = requant.low, high = requant.high;
  while (low < 0 && at(low + 1) == at(low)) ++low;
  while (high > 0 && at(high - 1) == at(high)) --high;
  return {low, high};
}

}  // namespace

std::vector<int> lut_inputs(const Arithmetic& rules) {
  std::vector<int> steps;
  for (const int first : {-kLutSteps, -rules.lut_overlap}) {
    for (int step = first; step <= first + kLutSteps; ++step) steps.push_back(step);
  }
  return steps;
}

bool add_lut(const Arithmetic& rules, fb::NpuRequantT& requant, fb::NpuLutT lut) {
  constexpr int kMaxCount = 1 << 15;
  const kernels::NpuOutput output = npu_output(requant.output);
  const int top = kLutSteps - rules.lut_overlap, parts = rules.interpolates_lut ? kLutStep : 1;
  const auto entry = [&](int step) {
    if (step < 0) return int{lut.entries[step + kLutSteps]};
    return lut.entries[npu::kLutHalfEntries + rules.lut_overlap + std::min(step, top)] +
           std::max(step - top, 0) * kLutStep * lut.slope;
  };
  requant.low = -kLutSteps * parts;
  for (int count = requant.low;
       count <= top * parts || (lut.slope > 0 && requant.table.back() < 127); ++count) {
    if (count > kMaxCount) return false;
    const int step = (count - requant.low) / parts - kLutSteps;
    const int value =
        entry(step) + (entry(step + 1) - entry(step)) * (count - step * parts) / parts;
    requant.table.push_back(static_cast<int8_t>(
        std::clamp(std::round(value * output.gain) + output.zero, -128.0, 127.0)));
    requant.high = count;
  }
  if (rules.interpolates_lut) {
    const auto [low, high] = changing_counts(requant);
    requant.table = {requant.table.begin() + (low - requant.low),
                     requant.table.end() - (requant.high - high)};
    requant.low = low;
    requant.high = high;
  }
  requant.lut = std::make_unique<fb::NpuLutT>(std::move(lut));
  return true;
}

fb::NpuFallbackT fallback_for(const Arithmetic& rules, const fb::NpuRequantT& requant) {
  const auto [low, high] = changing_counts(requant);
  const float counts =
      std::max(static_cast<float>(high - low) / 255, 1.F);  // in each step of a byte
  const auto zero = static_cast<int>(std::lround(static_cast<float>(-low) / counts)) - 128;
  fb::NpuFallbackT fallback;
  fallback.output = output_scale(rules, 1, {counts, zero}).value();
  for (int byte = -128; byte < 128; ++byte) {
    const auto count = static_cast<int>(std::lround(static_cast<float>(byte - zero) * counts));
    fallback.table.push_back(requant.table[std::clamp(count, low, high) - requant.low]);
  }
  return fallback;
}

}  // namespace knap::rockchip
