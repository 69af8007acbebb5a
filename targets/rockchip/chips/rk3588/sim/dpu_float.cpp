// The DPU's arithmetic for fp16 tasks, which is in fp32.
#include <cmath>

#include "targets/rockchip/chips/rk3588/sim/dpu.h"

namespace knap::rk3588::sim {
namespace {

using Row = std::vector<float>;

float element(const Surfaces<const std::byte>& tensor, int64_t y, int64_t x, uint64_t c) {
  constexpr int kLanes = lanes_of(kFp16);
  return half_to_float(load<uint16_t>(tensor.atom(c / kLanes, y, x), c % kLanes));
}

void apply_relu(const Dpu& unit, const Dpu::Relu& relu, Row& row) {
  if (!relu.enabled) return;
  const float limit = relu.limited ? reinterpret_bits<float>(relu.limit) : INFINITY;
  unit.for_each(row, [limit](float& value, int64_t, int64_t) {
    value = std::min(std::max(value, 0.0F), limit);
  });
}

void apply_stage(const Dpu& unit, const Dpu::Stage& stage, bool adds_first, Row& row) {
  const auto add = [&] {
    if (!stage.adds && !stage.subtracts) return;
    unit.for_each(row, [&](float& value, int64_t, int64_t c) {
      const auto addend = reinterpret_bits<float>(stage.addends[c]);
      value += stage.subtracts ? -addend : addend;
    });
  };
  if (adds_first) add();
  if (stage.multiplies) {
    unit.for_each(row, [&](float& value, int64_t, int64_t c) {
      if (!stage.keeps_positive || value < 0) value *= half_to_float(stage.factors[c]);
    });
  }
  if (!adds_first) add();
  apply_relu(unit, stage.relu, row);
}

void apply_operation(const Dpu& unit, int64_t y, Row& row) {
  const Dpu::Elementwise& ew = unit.ew;
  const float constant = ew.operation == Dpu::Operation::kMultiply
                             ? half_to_float(static_cast<uint16_t>(ew.constant))
                             : reinterpret_bits<float>(ew.constant);
  unit.for_each(row, [&](float& value, int64_t x, int64_t c) {
    const int64_t step = ew.by_channel ? 0 : 1;
    value = combine(ew.operation, value,
                    ew.from_memory ? element(ew.operand, y * step, x * step, c) : constant);
  });
}

// The table's result, with the output converter's offset and exponent applied.
void look_up(Task& task, const Dpu& unit, Row& row) {
  const auto& table = task.lut().entries;
  const auto extend = [](double end, double distance, const Dpu::Slope& slope) {
    return slope.scale == 0 ? end : end + std::ldexp(distance * slope.scale, -slope.shift);
  };
  const double unit_value = std::ldexp(1.0, -unit.out.minus_exponent);
  const int exponent = unit.out.minus_exponent;
  bool negative = false;
  bool zero = false;
  bool below_zero = false;
  unit.for_each(row, [&](float& value, int64_t, int64_t) {
    const double input = value;
    double result = 0;
    if (input >= -kLutRange && input < kLutRange) {
      const double steps = std::floor(input / kLutStep);
      // Both tables have an entry for 0.
      const int index = static_cast<int>(steps) + kLutRange / kLutStep + (input < 0 ? 0 : 1);
      result = table[index] + (table[index + 1] - table[index]) * (input / kLutStep - steps);
    } else {
      result = input < 0 ? extend(table.front(), input + kLutRange, unit.below)
                         : extend(table.back(), input - kLutRange, unit.above);
    }
    negative |= result < 0;
    result += static_cast<double>(unit.out.offset);
    below_zero |= result < 0;
    if (std::abs(result) < 1 && exponent != 0) {
      zero = true;
      result = 0x1p17;
    }
    value = static_cast<float>(result * unit_value);
  });
  if (zero) {
    const std::string fault =
        join_text("the fp16 LUT fault: a result of 0 with MINUS_EXP ", exponent, " comes out as 2^",
                  17 - exponent, "; keep the table plus OUT_CVT_OFFSET at 1 or more");
    expect(task.options().shows_lut_fault, fault);
    task.doubt(fault);
  }
  if (below_zero && exponent != 0)
    task.doubt("an fp16 LUT with MINUS_EXP is only proven with results above 0");
  if (negative) check_negative_look_up(task, unit);
}

}  // namespace

void read_row(const Dpu& unit, int64_t y, Row& row) {
  unit.for_each(row,
                [&](float& value, int64_t x, int64_t c) { value = element(unit.input, y, x, c); });
}

void finish_row(Task& task, const Dpu& unit, int64_t y, Row& row) {
  apply_stage(unit, unit.bs, true, row);
  apply_stage(unit, unit.bn, false, row);
  if (unit.ew.operation != Dpu::Operation::kNone) apply_operation(unit, y, row);
  apply_relu(unit, unit.ew.relu, row);
  if (unit.ew.looks_up) look_up(task, unit, row);
  const auto write = [&](auto convert) {
    constexpr int64_t kLanes = kAtomBytes / sizeof(convert(0));
    unit.for_each(row, [&](float value, int64_t x, uint64_t c) {
      store(unit.output.atom(c / kLanes, y, x), c % kLanes, convert(value));
    });
  };
  if (unit.output_precision == kFp16) {
    write([](float value) { return float_to_half(value); });
  } else {
    write([](float value) { return value; });
  }
}

}  // namespace knap::rk3588::sim
