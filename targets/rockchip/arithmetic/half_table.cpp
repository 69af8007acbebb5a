#include "targets/rockchip/arithmetic/half_table.h"

#include <cmath>

#include "targets/rockchip/arithmetic/lut.h"
#include "targets/rockchip/arithmetic/multipliers.h"

namespace knap::rockchip {
namespace {

// Whole numbers lie on entries, and SiLU is flat beyond the ends.
constexpr float kEntriesPerOne = 40, kHalfTableEnd = kLutSteps / kEntriesPerOne;
constexpr float kCountsPerEntry = 32;
constexpr int kMostExponent = 15;  // the largest that has been run

// `shift` is in entries.
std::vector<float> at_entries(const ir::Curve& curve, float shift = 0) {
  std::vector<float> inputs;
  for (const int count : lut_inputs())
    inputs.push_back((static_cast<float>(count) + shift) / kEntriesPerOne);
  return ir::evaluate(curve, inputs);
}

float slope_above(const ir::Curve& curve) {
  const std::vector<float> far = ir::evaluate(curve, {0x1p10F, 0x1p11F});
  return (far[1] - far[0]) * 0x1p-10F;
}

int exponent_for(float top) { return std::min(std::ilogb(32768 / top), kMostExponent); }

bool is_smooth_kind(const fb::Function& function) {
  using enum fb::UnaryKind;
  constexpr std::array kKinds{Sigmoid, Silu,     HardSwish, Tanh, Gelu,
                              Erf,     Softplus, Elu,       Mish, GeluTanh};
  return std::ranges::count(kKinds, function.kind()) > 0 ||
         (function.kind() == Clip && function.alpha() != 0);
}

// Straight between the entries and above them, and flat below.
bool is_true_to(const ir::Curve& curve, const std::vector<float>& values, float tolerance) {
  const std::vector<float> between = at_entries(curve, 0.5F);
  for (size_t i = 0; i + 1 < values.size(); ++i) {
    const float next = values[i == kLutSteps ? i + 2 : i + 1];
    if (std::abs((values[i] + next) / 2 - between[i]) > tolerance) return false;
  }
  const std::vector<float> far = ir::evaluate(curve, {-0x1p16F, 2 * kHalfTableEnd});
  return std::abs(far[0] - values.front()) <= tolerance && slope_above(curve) >= 0 &&
         std::abs(far[1] - values.back() - slope_above(curve) * kHalfTableEnd) <= tolerance;
}

}  // namespace

std::optional<float> half_table_offset(const ir::Curve& given) {
  constexpr float kLeastTopEntry = 4096;
  if (!is_smooth_kind(given.function) || given.gain <= 0) return std::nullopt;
  const ir::Curve curve{given.function, given.gain};
  const std::vector<float> values = at_entries(curve);
  const auto [least, most] = std::ranges::minmax(values);
  // A round number, which FP16 can pad with.
  const float unit = std::ldexp(1.F, std::ilogb(curve.gain) - 4);
  const float offset = least < 0 ? std::ceil(-least / unit) * unit : 0;
  const float top = most + offset;
  if (!std::isnormal(top) || top > 32768 || offset > 4 * curve.gain ||
      std::ldexp(top, exponent_for(top)) < kLeastTopEntry ||
      !is_true_to(curve, values, 0x1p-12F * std::min(top, curve.gain)))
    return std::nullopt;
  return offset;
}

HalfLut half_table(const ir::Curve& curve) {
  const std::vector<float> values = at_entries(curve);
  const int exponent = exponent_for(std::ranges::max(values));
  HalfLut lut{.stage = {.gain = kEntriesPerOne * kCountsPerEntry, .exponent = exponent}};
  for (const float value : values) {
    lut.entries.push_back(static_cast<int16_t>(
        std::clamp(std::nearbyint(std::ldexp(value, exponent)), 1.F, 32767.F)));
  }
  const double slope = std::ldexp(slope_above(curve), exponent) / lut.stage.gain;
  lut.stage.slope_shift = std::min(shift_for(slope), 31);
  lut.stage.slope = multiplier(slope, lut.stage.slope_shift);
  return lut;
}

}  // namespace knap::rockchip
