// Finds out what of a model the NPU gets right, with as few time-outs as it can.
#pragma once

#include "runtime/npu/check/ledger.h"
#include "runtime/npu/check/twin_check.h"

namespace knap::npu {

// Boards have needed a power cycle after repeated time-outs.
inline constexpr int kMaxTimeouts = 3;

// A fault that spoils one run in ten slips through once in 850 checks.
inline constexpr int kUsualCheckRuns = 64;

// Tries each layer alone, then each stretch up to `runs` times. `report` applies a finding's remedy
// to the offload, or throws. Leaves noise in the arena.
void check_at_load(Offload& offload, RunTwin run_twin, int runs,
                   FunctionRef<void(const Finding&)> report);

// Tries each stretch once. Leaves noise in the arena.
Verdict check_again(Offload& offload, const Schedule& schedule, RunTwin run_twin);

}  // namespace knap::npu
