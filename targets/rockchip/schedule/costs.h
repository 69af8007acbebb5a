// A layer's estimated microseconds on one core. Each chip's page in docs/ has where its figures
// come from.
#pragma once

#include "targets/rockchip/schedule/tiles.h"

namespace knap::rockchip {

struct LayerCosts {
  float cycles_per_microsecond;
  float layer;                        // that each takes on top of the figures below
  float task;                         // that each of its tasks after the first takes
  int64_t array_inputs, array_bytes;  // the multipliers: input channels by bytes of output
  int64_t depthwise_bytes;            // of output, for each tap and cycle
  float cycles_per_output, cycles_per_lut_output;
  float elementwise_start, elementwise_per_byte;
  float pooling_per_atom;

  float convolution(const ConvProblem& problem, bool with_lut) const;
  float more_tasks(int64_t tasks) const {
    return task * static_cast<float>(std::max<int64_t>(tasks - 1, 0));
  }
  float elementwise(int64_t bytes_moved) const;
  float look_up(int64_t outputs) const;
  float pooling(int64_t atoms_read) const;
};

}  // namespace knap::rockchip
