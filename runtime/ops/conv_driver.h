#pragma once

#include "runtime/core/buffer.h"
#include "runtime/ops/op.h"

namespace knap {

inline bool is_depthwise(const fb::ConvT& op, const Shape& weights) {
  return op.groups > 1 && weights[1] == 1 && weights[0] == op.groups;
}

// Whether it does what only FP16 layers can between their sums and their result.
inline bool has_half_stages(const fb::ConvT& op) {
  return !op.slopes.empty() || op.result_gain != 1 || op.result_offset != 0;
}

// Tiling, threads, borders and weight packing for every convolution, whatever its tile.
//
// The output is cut into bands of rows and panels of channel blocks. A worker stages a band's input
// in its scratch memory, padded and in the form that the tile reads. The tile then needs only two
// tables of offsets, one by output pixel and one by step, and meets no edge.
class ConvDriver {
 public:
  ConvDriver(const fb::ConvT& op, const Setup& setup, const kernels::ConvKernel& kernel);

  int64_t scratch_bytes() const;
  void run(const Call& call, kernels::Epilogue epilogue, const float* scales) const;

 private:
  struct Axis {
    int64_t in, out, kernel, stride, dilation, pad;
    int64_t span(int64_t outputs) const;  // input positions that this many outputs read
  };
  // What one step multiplies: `count` channels, or in a depthwise kernel columns, from here on.
  struct Step {
    int64_t channel, row, column, count;
  };

  bool can_read_in_place(const View& in) const;
  void plan_panels();
  void plan_bands(int64_t images);
  std::vector<Step> list_steps() const;
  void build_offsets(const std::vector<Step>& steps);
  template <class Weight, class Packed>
  void pack(const std::vector<Step>& steps, const View& weights, const View& bias);
  float input_scale_for(const Call& call) const;
  int64_t first_input_block(int64_t panel) const;
  void stage(const Call& call, int64_t image, int64_t first_block, int64_t first_row, int64_t rows,
             float input_scale, std::byte* staged) const;
  void stage_pixels(const Call& call, int64_t image, int64_t block, int64_t first, int64_t count,
                    float input_scale, std::byte* staged) const;
  void run_in_halves(const Call& call, kernels::Tile tile, int64_t image, int64_t block,
                     int64_t first) const;
  void run_apart(const Call& call, kernels::Tile tile, int64_t image, int64_t block,
                 int64_t first) const;
  void finish_halves(const Call& call, float* sums, int64_t image, int64_t block, int64_t first,
                     int64_t pixels) const;
  int64_t staged_bytes() const;
  void pad(std::byte* staged, int64_t pixels) const;
  int64_t pixel_bytes() const { return staged_lanes_ * kernel_.element_bytes; }

  const fb::ConvT& op_;
  const kernels::ConvKernel& kernel_;
  bool depthwise_;
  bool halves_;  // FP16 in memory, computed by the FP32 tile. A run may hold it as FP32 instead.
  bool narrow_;  // INT8 in blocks of 8, which are paired while they are staged
  bool finishes_apart_;  // the tile cannot write in place, as the layouts differ from its own
  // For the FP16 tile, else 0: how many times the input's peak a staged value or a sum can be.
  float half_gain_ = 0;
  int64_t staged_lanes_;
  Axis y_, x_;
  int64_t in_channels_, out_channels_, groups_;
  int64_t panel_blocks_ = 0, panels_ = 0;
  int64_t staged_blocks_ = 0;
  int64_t band_rows_ = 0, bands_ = 0;
  int64_t staged_width_ = 0, staged_surface_bytes_ = 0;
  alignas(kAlignment) std::array<std::byte, 64> pad_pixel_{};
  std::vector<int32_t> pixels_, steps_;
  std::vector<int32_t> steps_in_place_;  // in the input itself, if it needs no staging
  bool in_fours_ = false;
  Buffer weights_, bias_;
};

}  // namespace knap
