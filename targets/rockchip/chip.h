// What the compiler and the commands know of a chip. Each folder in chips/ defines one.
#pragma once

#include <memory>
#include <span>

#include "compiler/partition/frame_costs.h"
#include "runtime/npu/chip.h"
#include "targets/rockchip/schedule/conv_shape.h"
#include "targets/rockchip/schedule/costs.h"
#include "targets/rockchip/schedule/tasks.h"
#include "targets/rockchip/sim/core.h"

namespace knap::rockchip {

struct LayerKind;
class Probe;

struct ChipLayer {
  const LayerKind* kind;
  const char* unproven;  // null if others have run it on this chip
};

// It holds a convolution's input rows and weights.
struct OnChipBuffer {
  int64_t banks, bank_bytes, bank_entries, min_streaming_banks;
  int64_t max_width, max_rows, max_kernels;  // of one task
  // With FP16 kernels of this size and more, a task takes at most this many channels.
  int64_t wide_half_kernel, wide_half_channels;
};

// Ways to save time that a layer can do without.
struct Shortcuts {
  bool row_pairs = false;
  bool fused_sums = false;
  bool fused_tables = false;
  int64_t pool_window = 0;  // the widest maximum that is one layer
};

// One part of the self-test.
struct Trial {
  const char* name;
  const char* evidence;  // how well it is proven by others
  void (*build)(Probe& probe);
};

struct Chip {
  const npu::Chip& npu;
  // In the order of their lowering.
  std::span<const ChipLayer> layers;

  // What one task can hold: a cube's side, and the atoms that it skips after each row.
  int64_t max_side, max_notch;
  OnChipBuffer buffer;
  // The surfaces of output that a convolution writes together.
  int direct_group, depthwise_group;
  std::span<const ConvLimit> conv_limits, proven_convolutions;
  int64_t max_pool_window;
  int64_t (*max_pooled_width)(int64_t window_height, int64_t row_stride);
  Shortcuts shortcuts, proven_shortcuts;

  LayerCosts costs;
  partition::FrameCosts frame_costs;

  // Each adds one task.
  void (*encode_convolution)(const ConvPass& pass, const ConvTile& tile, fb::NpuCodeT& code);
  void (*encode_elements)(const ElementTask& task, fb::NpuCodeT& code);
  void (*encode_pool)(const PoolTask& task, fb::NpuCodeT& code);
  // For `kernels` kernels; those not given are zero.
  std::vector<uint8_t> (*int8_operands)(std::span<const int32_t> bias,
                                        std::span<const int16_t> multipliers, int64_t kernels);

  // The memory must outlive the core. Its regions may change between calls.
  std::unique_ptr<SimCore> (*simulate)(const SimMemory& memory, SimOptions options);
  std::string (*disassemble)(std::span<const uint64_t> words);
  // Everything that the compiler emits, best proven first. The NPU must match the CPU.
  std::span<const Trial> (*features)();
  // What nobody has published. Each halves the bytes -128..127 in one stage, to show its rounding.
  std::span<const Trial> (*rounding_questions)();

  // Output channels come in whole groups of this many, all of which the NPU writes.
  int64_t kernel_group(Type type, bool depthwise) const {
    return int64_t{npu.atom_bytes} / element_bytes(type) *
           (depthwise ? depthwise_group : direct_group);
  }
};

}  // namespace knap::rockchip
