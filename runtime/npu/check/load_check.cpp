#include "runtime/npu/check/load_check.h"

#include "runtime/npu/check/task_kind.h"

namespace knap::npu {
namespace {

// Fewer for a slow model, so that by the estimate they take a second in all.
int affordable_runs(const Offload& offload, const Schedule& schedule, int wanted) {
  constexpr double kBudgetMicroseconds = 1e6, kSyncedBytesPerMicrosecond = 5000;
  constexpr int kFewestRuns = 8;
  double microseconds = 1;
  for (const Stretch& stretch : schedule.stretches) {
    for (const auto* ranges : {&stretch.read, &stretch.written}) {
      for (const Range& range : *ranges)
        microseconds += static_cast<double>(range.end - range.begin) / kSyncedBytesPerMicrosecond;
    }
    for (size_t step = stretch.first; step < stretch.end; ++step)
      microseconds += offload.program().npu_code(step)->code().microseconds;
  }
  return std::min(wanted,
                  std::max(static_cast<int>(kBudgetMicroseconds / microseconds), kFewestRuns));
}

class LoadCheck {
 public:
  LoadCheck(Offload& offload, RunTwin run_twin, FunctionRef<void(const Finding&)> report)
      : program_(offload.program()),
        offload_(offload),
        run_twin_(run_twin),
        report_(report),
        alone_(offload.schedule(Batch::kOneLayer)) {}

  void check_layers() {
    TaskKind proven = 0;
    for (const size_t step : safest_first(0, program_.plan().steps.size())) {
      if (!offload_.runs(step)) continue;
      const TaskKind kind = kind_of(program_, step);
      const Verdict verdict = check_layer(step, 1);
      if (verdict == Verdict::kAgrees) {
        proven |= kind;
      } else if (verdict == Verdict::kDiffers) {
        found({Remedy::kLayerToCpu, static_cast<uint32_t>(step), problem_of(step, verdict), false});
      } else {
        // What no other layer has got through with is the likely cause.
        blame(step, includes(proven, kind) ? kind : kind & ~proven, verdict);
      }
    }
  }

  // The jobs as a frame runs them. Shows faults that come and go, and a task that starts before
  // the one ahead of it has written all its output. False if something had to change.
  bool check_stretches(int wanted_runs) {
    const Schedule schedule = offload_.schedule(offload_.batch());
    const int usual_runs = affordable_runs(offload_, schedule, wanted_runs);
    return std::ranges::all_of(schedule.stretches, [&](const Stretch& stretch) {
      const Verdict verdict = check_stretch(offload_, schedule, stretch, alone_, run_twin_,
                                            usual_runs * (suspicious_ ? kSuspicion : 1));
      if (verdict != Verdict::kAgrees) find_cause(stretch, verdict, usual_runs * kSuspicion);
      return verdict == Verdict::kAgrees;
    });
  }

 private:
  // Once a fault has shown, a few clean runs must not pass for its cure.
  static constexpr int kSuspicion = 4;

  std::vector<size_t> safest_first(size_t first, size_t end) const {
    std::vector<std::pair<TaskKind, size_t>> kinds;
    for (size_t step = first; step < end; ++step) {
      if (offload_.runs(step)) kinds.emplace_back(kind_of(program_, step), step);
    }
    std::ranges::sort(kinds);
    std::ranges::stable_partition(kinds, [&](const auto& kind) {
      return !offload_.device().chip().doubts_lut ||
             program_.npu_code(kind.second)->code().lut.empty();
    });
    std::vector<size_t> steps(kinds.size());
    std::ranges::transform(kinds, steps.begin(), [](const auto& kind) { return kind.second; });
    return steps;
  }

  Verdict check_layer(size_t step, int runs) {
    return check_stretch(offload_, alone_, alone_.stretch_from(step), alone_, run_twin_, runs);
  }

  void find_cause(const Stretch& stretch, Verdict verdict, int runs) {
    if (stretch.layers() == 1)
      return blame(stretch.first, kind_of(program_, stretch.first), verdict);
    const bool timed_out = verdict == Verdict::kTimedOut;
    const bool shared = offload_.batch() == Batch::kSharedJobs;
    // Searching for a hang would cause more of them, so the likeliest cure comes first.
    if (!timed_out || !shared) {
      if (timed_out) count_time_out();
      for (const size_t step : safest_first(stretch.first, stretch.end)) {
        const Verdict by_itself = check_layer(step, runs);
        if (by_itself != Verdict::kAgrees) return blame(step, kind_of(program_, step), by_itself);
      }
    }
    if (!shared)
      return found({Remedy::kAllToCpu, 0, "the NPU's results are unreliable", timed_out});
    found({Remedy::kJobPerLayer, 0,
           join_text("layers that pass alone ", timed_out ? "time out" : "fail",
                     " when they share an NPU job"),
           timed_out});
  }

  std::string problem_of(size_t step, Verdict verdict) const {
    return describe(*program_.plan().steps[step]) + (verdict == Verdict::kTimedOut
                                                         ? " timed out on the NPU"
                                                         : " gives a wrong result on the NPU");
  }

  void blame(size_t step, TaskKind kind, Verdict verdict) {
    found({Remedy::kKindToCpu, kind, problem_of(step, verdict), verdict == Verdict::kTimedOut});
  }

  void found(const Finding& finding) {
    suspicious_ = true;
    report_(finding);
    if (finding.timed_out) count_time_out();
  }

  void count_time_out() {
    if (++timeouts_ == kMaxTimeouts)
      report_({Remedy::kAllToCpu, 0, join_text("the NPU timed out ", timeouts_, " times"), true});
  }

  const Program& program_;
  Offload& offload_;
  RunTwin run_twin_;
  FunctionRef<void(const Finding&)> report_;
  Schedule alone_;
  int timeouts_ = 0;
  bool suspicious_ = false;
};

}  // namespace

void check_at_load(Offload& offload, RunTwin run_twin, int runs,
                   FunctionRef<void(const Finding&)> report) {
  LoadCheck check(offload, run_twin, report);
  check.check_layers();
  while (!check.check_stretches(runs)) continue;
}

Verdict check_again(Offload& offload, const Schedule& schedule, RunTwin run_twin) {
  const Schedule alone = offload.schedule(Batch::kOneLayer);
  for (const Stretch& stretch : schedule.stretches) {
    const Verdict verdict = check_stretch(offload, schedule, stretch, alone, run_twin, 1);
    if (verdict != Verdict::kAgrees) return verdict;
  }
  return Verdict::kAgrees;
}

}  // namespace knap::npu
