// A layer's estimated microseconds on one core. Each chip's page in docs/ has where its figures
// come from.
#pragma once

#include "targets/rockchip/schedule/tiles.h"

namespace knap::rockchip {

struct LayerCosts {
  float cycles_per_microsecond;
  float layer;         // that each takes on top of the figures below
  int64_t array_side;  // the multipliers: this many input channels by this many bytes of output
  int64_t depthwise_bytes;  // of output, for each tap and cycle
  float cycles_per_output, cycles_per_lut_output;
  float elementwise_start, elementwise_per_byte;
  float pooling_per_atom;

  float convolution(const ConvProblem& problem, bool with_lut) const;
  float elementwise(int64_t bytes_moved) const;
  float look_up(int64_t outputs) const;
  float pooling(int64_t atoms_read) const;
};

}  // namespace knap::rockchip
