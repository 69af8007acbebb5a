// Which tensors of a program's FP16 layers a run has to look at, and what it may find there.
//
// An infinity between two NPU layers can vanish in the second one's ReLU, so the ends of a chain of
// layers do not show it. But the weights bound each tensor by the peak of an earlier one, so that
// one look clears several layers.
#pragma once

#include <vector>

#include "runtime/program.h"

namespace knap {

struct HalfLimits {
  // A step computes on it in FP16, so a run may hold it as FP32 instead.
  bool can_widen = false;
  // It then outlasts the NPU's job, and ends in a cast that finds its peak in passing.
  bool read_by_cpu = false;
  // By a step that computes in FP16.
  bool read_as_halves = false;
  // The limits of the tensors after it count from this one's peak.
  bool is_checkpoint = false;
  // With a peak above zero but below this, it or a tensor after it has lost its precision.
  float floor = 0;
  // Up to this peak, no tensor between it and the next checkpoints can overflow.
  float ceiling = 65504;
};

// By tensor.
std::vector<HalfLimits> find_half_limits(const Program& program);

// For an FP16 layer that has run on FP32 tensors: whether its input is so huge that weights which
// FP16 rounded to almost nothing would have counted.
bool has_lost_weights(const Call& layer, int64_t groups);

}  // namespace knap
