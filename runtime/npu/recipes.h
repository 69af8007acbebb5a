// For chips without a manual, whose tasks keep to a few recipes that are known to run. A task's
// few numbers give all its registers, so the loader can bound it by building it again.
#pragma once

#include <optional>

#include "runtime/npu/chip.h"
#include "runtime/npu/register_values.h"

namespace knap::npu {

struct RecipeAxis {
  int64_t in, out, kernel, stride, pad;

  // The padding that the last window reaches.
  int64_t pad_after() const { return std::max<int64_t>((out - 1) * stride + kernel - pad - in, 0); }
};

// Pitches count atoms. A chip reads only the members that it has a use for.
struct ConvRecipe {
  struct Table {
    int gain_shift, slope;    // a count is multiplied by 2^gain_shift on its way in
    int16_t lowest, highest;  // the results beyond the table, where it has no slope
  };
  struct Residual {
    int32_t offset;
    int16_t gain;
  };

  bool depthwise;
  RecipeAxis y, x;
  int64_t channels, kernels;  // with their padding
  int64_t in_pitch, out_pitch;
  int8_t pad_value;
  bool is_band;  // of a taller input
  int64_t data_banks;
  int shift;
  std::optional<int32_t> relu_limit;
  std::optional<Table> table;
  std::optional<Residual> residual;
  fb::NpuScale output;

  int64_t taps() const { return y.kernel * x.kernel; }
  int64_t pixels() const { return y.out * x.out; }
};

// Of a maximum.
struct PoolRecipe {
  RecipeAxis y, x;
  int64_t channels;
  int64_t in_row, in_pitch, out_pitch;
};

// What one of a task's addresses leads to.
struct Touch {
  uint16_t address_register;
  int64_t bytes;
  bool written = false;
};

// A task with zeros for its addresses.
struct Cooked {
  uint8_t blocks;
  std::vector<uint64_t> words;
  std::vector<Touch> touches;
  bool uses_lut = false;

  // One address for each touch, in their order.
  OwnTask at(std::initializer_list<uint32_t> addresses) const;
};

// From the first byte of the first surface to past the last, each `atoms` long.
inline int64_t span_of(int atom_bytes, int64_t channels, int64_t pitch, int64_t atoms) {
  return ((ceil_div(channels, atom_bytes) - 1) * pitch + atoms) * atom_bytes;
}

// What a convolution's channels start from, and are multiplied by. Those not given are padding.
struct OperandValues {
  std::span<const int32_t> bias;
  std::span<const int16_t> multipliers;
  int64_t kernels;
  bool depthwise = false;
  int shift = 0;
};

// Fills in the window's registers, which all chips have in the same places.
void set_pool_window(const PoolRecipe& pool, RegisterValues& task);
// Without its pitches. Refuses a window that would hang the chip.
PoolRecipe pool_window_of(const RegisterValues& task);

// The words that load one of the LUT's two tables.
void append_lut_half(std::span<const int16_t> lut, int half, std::vector<uint64_t>& words);

// The marker's convolution: it leaves 8 x 8 pixels of 32 channels as they are. Writes its weights
// to the start of `memory`.
ConvRecipe marker_recipe(std::byte* memory);
inline constexpr uint32_t kMarkerOperands = 1024;

// For Chip::reach_of. `cook` gives the task that these registers would have to be.
std::vector<Reach> reach_by_recipes(const fb::NpuCodeT& code,
                                    Cooked (*cook)(uint8_t blocks, const RegisterValues& given));

}  // namespace knap::npu
