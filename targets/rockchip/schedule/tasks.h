// A task in no chip's terms. Layer kinds describe tasks so, and a chip turns them into its words.
#pragma once

#include <optional>

#include "targets/rockchip/schedule/tiles.h"

namespace knap::rockchip {

struct Address {
  fb::NpuBase base = fb::NpuBase::Input;
  uint16_t operand = 0;
  int64_t offset = 0;

  Address operator+(int64_t bytes) const { return {base, operand, offset + bytes}; }
};

// What happens to each value on its way out, in this order.
struct Stages {
  // (value + offset) * factor / 2^shift. A convolution takes both from its operands, by channel.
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
  // With an element e of a tensor like the output: in INT8, with (e - zero) * gain.
  struct Combination {
    fb::BinaryKind kind;  // Add or Mul
    Address tensor;
    int zero = 0, gain = 1;
  };

  std::optional<Scaling> scaling;
  std::optional<Relu> relu;
  std::optional<Table> table;
  std::optional<Combination> combination;
  std::optional<fb::NpuScale> output;  // INT8 only
};

// One image's convolution. Each of its tiles is a task.
struct ConvPass {
  ConvProblem problem;
  int8_t pad_value;
  int64_t real_kernels;
  Address input, weights, output;
  Address operands;  // from Chip::int8_operands(), or in FP16 the biases as floats
  int64_t out_surface_atoms;
  Stages stages;
};

// Takes dense surfaces through the stages.
struct ElementTask {
  Type type;
  int64_t width, height, channels;
  Address input, output;
  Stages stages;
};

// A part of a maximum over the first input.
struct PoolTask {
  Axis y, x;
  Span rows, columns;
  int64_t first_surface, surfaces;
};

}  // namespace knap::rockchip
