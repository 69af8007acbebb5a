// How long an instance stays off an NPU that has let it down during runs.
#pragma once

#include <algorithm>

#include "runtime/npu/check/load_check.h"

namespace knap::npu {

class Setbacks {
 public:
  // Tries of one run on the NPU, while they are interrupted.
  static constexpr int kTries = 3;

  void begin_run() {
    if (!resting_) {
      next_rest_ = 0;
      if (!is_hopeless() && calm_runs_ < kCalmRuns && ++calm_runs_ == kCalmRuns) faults_ = 0;
    }
    tries_ = 0;
    resting_ = rest_ > 0;
    if (resting_) --rest_;
  }
  // Whether the CPU has this run.
  bool is_resting() const { return resting_; }
  bool is_hopeless() const { return faults_ >= kMaxTimeouts; }

  bool may_try_again() { return ++tries_ < kTries; }
  // A time-out, or a wrong result after one.
  void count_fault() {
    ++faults_;
    calm_runs_ = 0;
  }
  // For the rest of this run, and for twice as many more each time that it does not help.
  void rest() {
    resting_ = true;
    rest_ = next_rest_;
    next_rest_ = std::clamp(2 * next_rest_, 1, kLongestRest);
  }

 private:
  // After so many runs without a fault, the earlier ones are forgiven.
  static constexpr int kCalmRuns = 1000;
  static constexpr int kLongestRest = 256;

  int tries_ = 0, faults_ = 0, calm_runs_ = 0, rest_ = 0, next_rest_ = 0;
  bool resting_ = false;
};

}  // namespace knap::npu
