// The DPU's arithmetic on integers.
#include "targets/rockchip/chips/rk3588/sim/dpu.h"

namespace knap::rk3588::sim {
namespace {

using Row = std::vector<int64_t>;

int8_t element(const Surfaces<const std::byte>& tensor, int64_t y, int64_t x, uint64_t c) {
  return load<int8_t>(tensor.atom(c / kAtomBytes, y, x), c % kAtomBytes);
}

void apply_relu(const Dpu& unit, const Dpu::Relu& relu, Row& row) {
  if (!relu.enabled) return;
  const int64_t limit = relu.limited ? static_cast<int32_t>(relu.limit) : INT32_MAX;
  unit.for_each(row, [limit](int64_t& value, int64_t, int64_t) {
    value = std::min(std::max<int64_t>(value, 0), limit);
  });
}

void truncate(Task& task, const Dpu& unit, Row& row) {
  int64_t lost = 0;
  unit.for_each(row, [&](int64_t& value, int64_t, int64_t) {
    lost |= fraction(value, unit.truncation);
    value = saturate<int32_t>(round_to_even(value, unit.truncation));
  });
  if (lost != 0) task.doubt("CLIP_TRUNCATE rounds, by an unknown rule");
}

// BS adds before it multiplies, and BN after. Says whether any value was rounded.
template <bool kAddsFirst>
bool apply_stage(const Dpu& unit, const Dpu::Stage& stage, Row& row) {
  if (stage.is_idle()) return false;
  const int64_t sign = stage.subtracts ? -1 : 1;
  int64_t lost = 0;
  unit.for_each(row, [&](int64_t& value, int64_t, int64_t c) {
    const int64_t addend = sign * static_cast<int32_t>(stage.addends[c]);
    int64_t result = kAddsFirst ? value + addend : value;
    const bool scales = stage.multiplies && !(stage.keeps_positive && result >= 0);
    if (scales) result *= static_cast<int16_t>(stage.factors[c]);
    if (!kAddsFirst) result += addend;
    // The two shifts differ only under PReLU; asking that first keeps the branch predictable.
    int shift = stage.shift;
    if (stage.keeps_positive) shift = !scales ? 0 : result < 0 ? stage.negative_shift : shift;
    lost |= fraction(result, shift);
    value = saturate<int32_t>(round_to_even(result, shift));
  });
  apply_relu(unit, stage.relu, row);
  return lost != 0;
}

void apply_operation(Task& task, const Dpu& unit, int64_t y, Row& row) {
  const Dpu::Elementwise& ew = unit.ew;
  int64_t lost = 0;
  unit.for_each(row, [&](int64_t& value, int64_t x, int64_t c) {
    const int64_t step = ew.by_channel ? 0 : 1;
    int64_t operand = ew.from_memory ? element(ew.operand, y * step, x * step, c)
                                     : static_cast<int32_t>(ew.constant);
    if (ew.converts) {
      const int64_t product = (operand + (ew.adds_first ? ew.offset : 0)) * ew.scale;
      lost |= fraction(product, ew.shift);
      operand =
          saturate<int32_t>(round_to_even(product, ew.shift) + (ew.adds_first ? 0 : ew.offset));
    }
    value = saturate<int32_t>(combine<int64_t>(ew.operation, saturate<int32_t>(value), operand));
  });
  if (lost != 0) task.doubt("the EW converter rounds, by an unknown rule");
}

void look_up(Task& task, const Dpu& unit, Row& row) {
  const auto& table = task.lut().entries;
  int64_t lost_inside = 0;
  int64_t lost_outside = 0;
  int64_t signs = 0;
  const auto extend = [&](int64_t end, int64_t distance, const Dpu::Slope& slope) {
    lost_outside |= fraction(distance * slope.scale, slope.shift);
    return saturate<int32_t>(end + (distance * slope.scale >> slope.shift));
  };
  unit.for_each(row, [&](int64_t& value, int64_t, int64_t) {
    if (value >= kLutRange) {
      value = extend(table.back(), value - kLutRange, unit.above);
    } else if (value < -kLutRange) {
      value = extend(table.front(), value + kLutRange, unit.below);
    } else {
      const auto distance = static_cast<uint64_t>(value + kLutRange);
      // Both tables have an entry for 0.
      const uint64_t index = distance / kLutStep + distance / kLutRange;
      const int64_t rise =
          (table[index + 1] - table[index]) * static_cast<int64_t>(distance % kLutStep);
      lost_inside |= fraction(rise, kLutStepBits);
      value = round_to_even(rise, kLutStepBits, table[index]);
    }
    signs |= value;
  });
  if (lost_inside != 0) task.doubt("the LUT's interpolation rounds, by an unknown rule");
  if (lost_outside != 0) task.doubt("the LUT's slope rounds, by an unknown rule");
  if (signs < 0) check_negative_look_up(task, unit);
}

// Every value is whole, whatever type `convert` gives it.
template <class Convert>
void write_row(const Dpu& unit, int64_t y, const Row& row, Convert convert) {
  constexpr int64_t kLanes = kAtomBytes / sizeof(convert(0));
  const Dpu::Converter out = unit.out;
  const int64_t before = out.adds_first ? out.offset : 0;
  const int64_t after = out.offset - before;
  for (int64_t x = 0; x < unit.width; ++x) {
    for (int64_t surface = 0; surface < unit.channels / kLanes; ++surface) {
      const int64_t* values = &row[x * unit.pitch + surface * kLanes];
      std::byte* atom = unit.output.atom(surface, y, x);
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        const int64_t product = (values[lane] + before) * out.scale;
        store(atom, lane,
              convert(out.ties_away ? round_away(product, out.shift) + after
                                    : round_to_even(product, out.shift, after)));
      }
    }
  }
}

}  // namespace

void read_row(const Dpu& unit, int64_t y, Row& row) {
  unit.for_each(
      row, [&](int64_t& value, int64_t x, int64_t c) { value = element(unit.input, y, x, c); });
}

void finish_row(Task& task, const Dpu& unit, int64_t y, Row& row,
                const std::vector<int32_t>& input_sums) {
  if (!unit.input_sum_gains.empty()) {
    unit.for_each(row, [&](int64_t& value, int64_t x, int64_t c) {
      value += int64_t{unit.input_sum_gains[c]} * input_sums[x * unit.pitch + c];
    });
  }
  if (unit.truncation != 0) truncate(task, unit, row);
  apply_stage<true>(unit, unit.bs, row);
  if (apply_stage<false>(unit, unit.bn, row)) task.doubt("BN rounds, by an unknown rule");
  if (unit.ew.operation != Dpu::Operation::kNone) apply_operation(task, unit, y, row);
  apply_relu(unit, unit.ew.relu, row);
  if (unit.ew.looks_up) look_up(task, unit, row);
  const auto as_float = [](int64_t value) { return static_cast<float>(saturate<int32_t>(value)); };
  switch (unit.output_precision) {
    case kInt8:
      return write_row(unit, y, row, [](int64_t value) { return saturate<int8_t>(value); });
    case kInt16:
      return write_row(unit, y, row, saturate<int16_t>);
    case kInt32:
      return write_row(unit, y, row, saturate<int32_t>);
    case kFp16:
      return write_row(unit, y, row, [&](int64_t value) { return float_to_half(as_float(value)); });
    default:
      return write_row(unit, y, row, as_float);
  }
}

}  // namespace knap::rk3588::sim
