// A task in no chip's terms. Layer kinds describe tasks so, and a chip turns them into its words.
#pragma once

#include <optional>

#include "targets/rockchip/schedule/tiles.h"

namespace knap::rockchip {

struct Address {
  fb::NpuBase base = fb::NpuBase::Input;
  uint16_t operand = 0;
  int64_t offset = 0;
  int64_t pitch = 0;  // in a tensor: the atoms from one surface to the next

  Address operator+(int64_t bytes) const { return {base, operand, offset + bytes, pitch}; }
};

// What happens to each value on its way out, in this order.
struct Stages {
  // (value + offset) * factor / 2^shift. A convolution takes both from its operands, by channel.
  // In FP16 the offset is a float's bits.
  struct Scaling {
    int32_t offset = 0;
    std::optional<int16_t> factor;
    int shift = 0;
  };
  struct Relu {
    std::optional<uint32_t> limit_bits;
  };
  // The value is multiplied by `gain`, a power of two, on its way into the LUT, whose steps are 32.
  struct Table {
    int gain, slope;
  };
  // In FP16. The value is multiplied by `gain` on its way into the LUT, which rises by
  // slope / 2^slope_shift above its end. Its result is divided by 2^exponent.
  struct HalfTable {
    float gain;
    int slope, slope_shift, exponent;
  };
  // In FP16, what negative values are multiplied by: one number, or halves for each channel.
  struct Leak {
    float slope = 0;
    std::optional<Address> slopes;
  };
  // With an element e of a tensor like the output: in INT8, with (e - zero) * gain.
  struct Combination {
    fb::BinaryKind kind;  // Add, Sub, Mul, Min or Max
    Address tensor;
    int zero = 0, gain = 1;
    bool by_channel = false;  // the tensor has one pixel; for Mul only
    std::optional<Relu> relu;
  };

  std::optional<Scaling> scaling;
  std::optional<Relu> relu;
  std::optional<Leak> leak;
  std::optional<Table> table;
  std::optional<HalfTable> half_table;
  std::optional<Combination> combination;
  std::optional<fb::NpuScale> output;  // INT8 only
};

// One image's convolution. Each of its tiles is a task.
struct ConvPass {
  ConvProblem problem;
  uint16_t pad_bits;  // one element
  int64_t real_kernels;
  Address input, weights, output;
  Address operands;  // from Chip::int8_operands(), or in FP16 the biases as floats
  int64_t out_surface_atoms;
  Stages stages;
  int64_t operand_kernels = 0;  // that `operands` holds, for all groups
};

// Takes dense rows of each surface through the stages.
struct ElementTask {
  Type type;
  int64_t width, height, channels;
  Address input, output;
  Stages stages;
  int64_t surface_atoms = width * height;
};

// A part of a maximum over the first input.
struct PoolTask {
  Type type;
  Axis y, x;
  Span rows, columns;
  int64_t first_surface, surfaces;
  int64_t in_pitch, out_pitch;
};

// Repeats each pixel of one surface twice in both directions.
struct DoublingTask {
  int64_t height, width;
  Address input, output;
};

}  // namespace knap::rockchip
