// Decides which of a program's layers an NPU gets, and takes them away when it fails.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "runtime/npu/check/load_check.h"
#include "runtime/npu/check/setbacks.h"

namespace knap::npu {

struct Policy {
  // Throws an Error if there is no NPU. Without it everything runs on the CPU.
  std::function<std::unique_ptr<Device>()> open;
  // Fail wherever a layer would otherwise move to the CPU with a warning.
  bool required = false;
  // Compare each layer with its twin first, unless the ledger has the findings.
  bool check = true;
  // It must outlive the instance. Without one, nothing is shared or remembered.
  Ledger* ledger = nullptr;
  int check_runs = kUsualCheckRuns;
  // It must outlive the instance. Without one, each instance has its own copy of the weights.
  WeightShelf* shelf = nullptr;
  uint32_t core_mask = 0;  // as in knap_options
};

class Placement {
 public:
  // The program must outlive it.
  Placement(const Program& program, const Policy& policy);

  // The NPU's working memory. Null once everything runs on the CPU for good.
  std::byte* arena() const { return offload_ ? offload_->arena().data() : nullptr; }
  // In the run under way, or else the last.
  bool runs(size_t step) const {
    return offload_ && !setbacks_.is_resting() && offload_->runs(step);
  }
  // Past the last step of the stretch that starts at `first`.
  size_t stretch_end(size_t first) const { return schedule_->stretch_from(first).end; }
  const char* device_name() const { return offload_ ? device_name_.c_str() : "cpu"; }
  // Strings that stay where they are.
  const std::deque<std::string>& warnings() const { return warnings_; }
  // Whether the NPU works, but has failed every layer that also has a form without the LUT.
  bool has_lost_lut() const { return lost_lut_; }
  void warn(std::string text) { warnings_.push_back(std::move(text)); }

  // From the next settle() or set_layer_by_layer() on.
  void end_stretch_after(size_t step) {
    if (offload_) offload_->end_stretch_after(step);
  }
  // Once, before the first run.
  void settle(RunTwin run_twin);
  void set_layer_by_layer(bool on);
  void begin_run(RunTwin run_twin);
  // If false, the arena is spoilt, and the run must start again from its first step.
  [[nodiscard]] bool run_stretch(size_t first);
  // Likewise, before the CPU runs a step, or looks at the result of one that the NPU ran.
  [[nodiscard]] bool lend_operands(size_t step);
  [[nodiscard]] bool show_result(size_t step);

 private:
  std::unique_ptr<Device> open_device();
  Ledger::Page open_page();
  void or_use_cpu(FunctionRef<void()> attempt);
  void leave_npu();
  void warn_or_fail(const std::string& problem, const std::string& remedy);
  void apply(const Finding& finding);
  void count_fault();
  void finish_run_on_cpu(const std::string& problem);
  void reschedule(Batch batch);

  const Program& program_;
  Policy policy_;
  Ledger own_ledger_;
  std::unique_ptr<Offload> offload_;
  std::unique_ptr<Schedule> schedule_;
  Setbacks setbacks_;
  // A hang can spoil the jobs after it, so the NPU has to pass a check again.
  bool doubted_ = false;
  bool lost_lut_ = false;
  std::string device_name_;
  std::deque<std::string> warnings_;
};

}  // namespace knap::npu
