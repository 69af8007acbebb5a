// Resizing along one axis, as convolutions that write with gaps between their results.
#pragma once

#include "targets/rockchip/chip.h"

namespace knap::rockchip {

// What one output position is made of: an input position, and perhaps the next.
struct Mix {
  int64_t source;
  float weight = 1, next_weight = 0;
  int64_t first_channel = 0;  // of the input
};

class Resampler {
 public:
  // `axis` is 2 or 3. The input may have more channels than `out`.
  Resampler(const Chip& chip, const TensorType& in, const TensorType& out, int axis,
            const std::vector<Mix>& mixes);

  // False if the positions are too irregular to be worth their tasks.
  bool is_regular() const;
  int64_t task_count() const;
  float microseconds() const;
  void schedule(fb::NpuCodeT& code) const;

 private:
  // Outputs `period_` apart with one mix, whose sources follow each other.
  struct Run {
    Mix mix;
    int64_t first, count;
  };
  struct Pass {
    ConvProblem problem;
    Mix mix;
    int64_t first_channel, channels, in_atom, out_atom;
  };

  void add_passes(const Run& run);
  void add_pass(const Mix& mix, Axis y, Axis x, int64_t in_row_atoms, int64_t out_row_atoms,
                int64_t in_atom, int64_t out_atom);
  TensorType weights_type(int64_t channels, int64_t taps) const;
  fb::NpuWeights form() const;
  Address store_weights(const Pass& pass, fb::NpuCodeT& code) const;

  const Chip& chip_;
  TensorType in_, out_;
  int axis_;
  int64_t period_;
  bool depthwise_;  // where it weighs; copies are direct, whose groups waste less
  std::vector<Pass> passes_;
};

}  // namespace knap::rockchip
