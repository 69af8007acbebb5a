#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/branches.h"
#include "runtime/core/buffer.h"
#include "runtime/half_guard.h"
#include "runtime/model.h"
#include "runtime/npu/placement.h"

namespace knap {

inline constexpr int kMaxThreads = 256;

// The memory and threads for one run of a program at a time.
//
// A run in which an FP16 tensor leaves FP16's range starts again, wide: the CPU then computes the
// FP16 layers, and holds their tensors as FP32.
class Executor {
 public:
  // Called after each step, while its operands are still whole. For a step on the NPU that
  // takes set_layer_by_layer(). If the NPU fails or FP16's range is left, the steps start again
  // from the first. An observed run computes both branches of an If.
  using Observer = FunctionRef<void(size_t step, const Call& call)>;

  // 0 threads is the default number.
  Executor(std::shared_ptr<const Program> program, int threads, const npu::Policy& policy = {});

  const Program& program() const { return *program_; }
  int threads() const { return pool_.size(); }
  const char* device_name() const { return placement_.device_name(); }
  bool on_npu(size_t step) const { return placement_.runs(step); }
  // What has moved to the CPU, and why.
  const std::deque<std::string>& warnings() const { return placement_.warnings(); }
  void warn(std::string text) { placement_.warn(std::move(text)); }
  bool has_lost_lut() const { return placement_.has_lost_lut(); }
  // Has the NPU hand back after each layer, which is slower.
  void set_layer_by_layer(bool on) {
    placement_.set_layer_by_layer(on);
    is_layer_by_layer_ = on;
  }
  // For tools that want the NPU's own bytes, infinities included.
  void never_widen() { halves_.look_at_none(); }
  void run(std::span<const knap_input> inputs, std::span<const knap_output> outputs,
           std::optional<Observer> observer = {});
  // Picks the noise of the runs that follow. Tools that compare runs leave it at 0.
  void set_run_number(uint64_t number) { run_number_ = number; }
  // Leaves out the steps from `end` on. The CPU may then read the results of `shown` in the arena.
  struct Stop {
    size_t end = SIZE_MAX;
    std::span<const size_t> shown = {};
  };
  void stop_at(Stop stop) { stop_ = stop; }
  const std::byte* arena() const { return arena_; }
  // In the last run that succeeded. Where a size depends on the data, the port holds its bound.
  const std::vector<Shape>& output_shapes() const { return output_shapes_; }

 private:
  // An operand that lies in the arena or in one of the caller's buffers.
  struct Binding {
    size_t operand;
    uint32_t tensor;
  };

  void end_jobs_for_checks(const HalfGuard& guard);
  void bind_arena();
  void set_wide(bool wide);
  Call call_of(size_t step);
  void run_on_cpu(size_t step, Findings* findings = nullptr);
  void note_real_shape(const fb::StepT& trim, const View& sizes);
  bool halves_fit(size_t step, const Findings& findings);
  bool finish_step(size_t step, bool ran_on_npu, std::span<const knap_input> inputs);
  bool is_needed(size_t step) const;
  bool run_steps(std::span<const knap_input> inputs, std::optional<Observer> observer);

  std::shared_ptr<const Program> program_;
  ThreadPool pool_;
  npu::Placement placement_;
  Buffer cpu_arena_;  // only without an NPU
  std::byte* arena_ = nullptr;
  Buffer scratch_;
  std::vector<bool> quantizes_;  // by step
  HalfGuard halves_;
  std::vector<std::vector<Condition>> conditions_;  // by step, if there are branches
  bool is_layer_by_layer_ = false;
  Stop stop_;
  uint64_t run_number_ = 0;
  bool is_wide_ = false;
  Buffer wide_arena_;           // from the first wide run on; a tensor lies at twice its offset
  std::vector<View> operands_;  // each step's inputs, then its outputs
  std::vector<size_t> first_operands_;
  std::vector<Binding> arena_bindings_;
  std::vector<Binding> port_bindings_;
  std::vector<Shape> output_shapes_;
  std::vector<Shape> pending_shapes_;  // of the run under way
};

}  // namespace knap
