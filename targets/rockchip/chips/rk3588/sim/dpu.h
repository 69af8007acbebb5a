// What the DPU and DPU_RDMA registers ask for: the stages' settings, and the memory around them.
#pragma once

#include <cstdint>
#include <vector>

#include "targets/rockchip/chips/rk3588/sim/convolution.h"

namespace knap::rk3588::sim {

// Operands are raw bits, since they mean integers or floats according to the task's precision.
struct Dpu {
  struct Relu {
    bool enabled, limited;
    uint32_t limit;
  };

  // BS or BN.
  struct Stage {
    bool adds, subtracts, multiplies, keeps_positive;
    int shift, negative_shift;
    std::vector<uint32_t> addends;  // for each channel
    std::vector<uint16_t> factors;
    Relu relu;

    bool is_idle() const { return !adds && !subtracts && !multiplies && !relu.enabled; }
  };

  enum class Operation { kNone, kMax, kMin, kAdd, kSubtract, kMultiply, kDivide };

  struct Elementwise {
    Operation operation;
    bool from_memory, converts, adds_first;
    bool by_channel;  // the operand is one pixel
    Surfaces<const std::byte> operand;
    uint32_t constant;
    int64_t offset, scale;
    int shift;
    Relu relu;
    bool looks_up;
    // The look-up is combined with "max with 0", in an order that nobody knows.
    bool table_must_be_positive;
  };

  struct Slope {
    int64_t scale;
    int shift;
  };

  struct Converter {
    bool adds_first, ties_away;
    int64_t scale, offset;
    int shift, minus_exponent;
  };

  int64_t precision, output_precision;
  int64_t width, height;
  int64_t channels;  // in whole atoms
  int64_t pitch;     // values of a pixel in the rows that the stages work on: whole groups

  Surfaces<const std::byte> input;       // of a task without a convolution
  std::vector<int16_t> input_sum_gains;  // minus the weights' zero points; empty if unused
  int truncation;
  Stage bs, bn;
  Elementwise ew;
  Slope below, above;
  Converter out;
  Surfaces<std::byte> output;

  template <class Value, class Visit>
  void for_each(std::vector<Value>& row, const Visit& visit) const {
    const int64_t count = channels;
    for (int64_t x = 0; x < width; ++x) {
      Value* pixel = &row[x * pitch];
      for (int64_t c = 0; c < count; ++c) visit(pixel[c], x, c);
    }
  }
};

template <class Value>
Value combine(Dpu::Operation operation, Value value, Value operand) {
  switch (operation) {
    case Dpu::Operation::kMax:
      return std::max(value, operand);
    case Dpu::Operation::kMin:
      return std::min(value, operand);
    case Dpu::Operation::kAdd:
      return value + operand;
    case Dpu::Operation::kSubtract:
      return value - operand;
    case Dpu::Operation::kDivide:
      return value / operand;
    default:
      return value * operand;
  }
}

inline constexpr int kLutStepBits = 5;
inline constexpr int kLutStep = 1 << kLutStepBits;
inline constexpr int kLutRange = kLutStep * (npu::kLutHalfEntries - 1);

// `conv` is null if the DPU runs alone. `has_readers` says whether DPU_RDMA was started.
Dpu decode_dpu(Task& task, const Convolution* conv, bool has_readers);

// Fills in the stages' settings and their per-channel operands.
void decode_stages(Task& task, Dpu& unit, bool has_readers);

// To be called when a look-up gives a negative result.
void check_negative_look_up(Task& task, const Dpu& unit);

// Row `y` of the input of a task without a convolution.
void read_row(const Dpu& unit, int64_t y, std::vector<int64_t>& row);
void read_row(const Dpu& unit, int64_t y, std::vector<float>& row);

// Takes a row through all stages and writes it.
void finish_row(Task& task, const Dpu& unit, int64_t y, std::vector<int64_t>& row,
                const std::vector<int32_t>& input_sums);
void finish_row(Task& task, const Dpu& unit, int64_t y, std::vector<float>& row);

}  // namespace knap::rk3588::sim
