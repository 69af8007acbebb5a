// What the compiler and the commands know of a chip. Each folder in chips/ defines one.
#pragma once

#include <memory>
#include <span>

#include "compiler/partition/frame_costs.h"
#include "runtime/npu/recipes.h"
#include "targets/rockchip/arithmetic/rules.h"
#include "targets/rockchip/schedule/conv_shape.h"
#include "targets/rockchip/schedule/costs.h"
#include "targets/rockchip/schedule/tasks.h"
#include "targets/rockchip/sim/core.h"
#include "targets/rockchip/sim/register_table.h"

namespace knap::rockchip {

struct LayerKind;
class Probe;

struct ChipLayer {
  const LayerKind* kind;
  const char* unproven;  // null if others have run it on this chip
};

// It holds a convolution's input rows and weights.
struct OnChipBuffer {
  int64_t banks, bank_bytes, bank_entries;
  int64_t fixed_data_banks;                       // 0 if the weights take what they need
  int64_t min_streaming_banks, streamed_kernels;  // the weights pass through in groups of this many
  int64_t max_width, max_rows;                    // of one task
  int64_t (*max_kernels)(const ConvProblem& problem);
  bool takes_lone_pixels = true;  // as a tile of a larger map
};

// What takes values through the stages where there is nothing to convolve.
enum class Carrier {
  kDpuAlone,
  kDirect,     // a 1x1 convolution that changes nothing
  kDepthwise,  // likewise; direct where a copy could not have the pitch that this one needs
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

  Arithmetic arithmetic;
  Carrier carrier = Carrier::kDpuAlone;

  // What one task can hold: a cube's side, and the atoms that it skips after each row. Without a
  // notch there are no column tiles.
  int64_t max_side, max_notch;
  // The atoms from one surface of a tensor to the next. Null if they always lie packed.
  int64_t (*padded_pitch)(int64_t pixels, bool by_depthwise);
  OnChipBuffer buffer;
  // The surfaces of output that a convolution writes together.
  int direct_group, depthwise_group;
  std::span<const ConvLimit> conv_limits, proven_convolutions;
  int64_t max_pool_window;
  int64_t (*max_pooled_width)(int64_t window_height, int64_t row_stride);
  Shortcuts shortcuts, proven_shortcuts;

  LayerCosts costs;
  partition::FrameCosts frame_costs;

  // Each adds one task. The last two are null on a chip that has none of that kind.
  void (*encode_convolution)(const ConvPass& pass, const ConvTile& tile, fb::NpuCodeT& code);
  void (*encode_pool)(const PoolTask& task, fb::NpuCodeT& code);
  void (*encode_elements)(const ElementTask& task, fb::NpuCodeT& code);
  void (*encode_doubling)(const DoublingTask& task, fb::NpuCodeT& code);
  std::vector<uint8_t> (*int8_operands)(const npu::OperandValues& values);

  // The memory must outlive the core. Its regions may change between calls.
  std::unique_ptr<SimCore> (*simulate)(const SimMemory& memory, SimOptions options);
  const RegisterTable& (*registers)();
  // Everything that the compiler emits, best proven first. The NPU must match the CPU.
  std::span<const Trial> (*features)();
  // What nobody has published. Each halves the bytes -128..127 in one stage, to show its rounding.
  std::span<const Trial> (*rounding_questions)();

  // Output channels come in whole groups of this many, all of which the NPU writes.
  int64_t kernel_group(Type type, bool depthwise) const {
    return int64_t{npu.lanes(type)} * (depthwise ? depthwise_group : direct_group);
  }
  int64_t pitch_of(const Shape& shape, bool by_depthwise) const {
    return padded_pitch == nullptr ? shape.count(2, 4)
                                   : padded_pitch(shape.count(2, 4), by_depthwise);
  }
};

}  // namespace knap::rockchip
