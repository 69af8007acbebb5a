// Decides which of a program's layers an NPU gets, and takes them away when it fails.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <string>

#include "runtime/npu/offload.h"

namespace knap::npu {

struct Policy {
  // Throws an Error if there is no NPU. Without it everything runs on the CPU.
  std::function<std::unique_ptr<Device>()> open;
  // Fail wherever a layer would otherwise move to the CPU with a warning.
  bool required = false;
  // Compare each layer with its twin first.
  bool check = true;
};

class Placement {
 public:
  using RunTwin = FunctionRef<void(size_t step)>;

  // The program must outlive it.
  Placement(const Program& program, const Policy& policy);

  // Null while everything runs on the CPU. Its arena goes with it.
  Offload* offload() const { return offload_.get(); }
  const char* device_name() const { return offload_ ? device_name_.c_str() : "cpu"; }
  // Strings that stay where they are.
  const std::deque<std::string>& warnings() const { return warnings_; }

  // Once, before the first run. `run_twin` works on the offload's arena.
  void settle(RunTwin run_twin);
  void set_layer_by_layer(bool on);
  // False if the NPU has failed and is gone; the whole run must then be repeated on the CPU.
  [[nodiscard]] bool run_stretch(size_t first);

 private:
  void or_use_cpu(FunctionRef<void()> attempt);
  void warn_or_fail(const std::string& problem, const char* remedy);
  void leave_pooling_to_cpu();
  void check_layers(RunTwin run_twin);
  bool stretches_agree(RunTwin run_twin);

  const Program& program_;
  bool required_, check_;
  Batch batch_ = Batch::kSharedJobs;
  std::unique_ptr<Offload> offload_;
  std::string device_name_;
  std::deque<std::string> warnings_;
};

}  // namespace knap::npu
