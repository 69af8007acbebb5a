// What the C API calls an instance: an executor for each of a model's plans, and whose turn it is.
#pragma once

#include <unistd.h>

#include <atomic>

#include "runtime/background.h"
#include "runtime/executor.h"

namespace knap {

class Instance {
 public:
  Instance(const std::shared_ptr<const Model>& model, int threads, const npu::Policy& policy);

  // Then its threads are gone, its NPU memory is unmapped or the parent's, and a run may be half
  // done.
  bool is_inherited() const { return process_ != getpid(); }
  void check_process() const;

  // That of the last run, or else the first.
  Executor& executor() { return *executors_[plan_]; }
  const Executor& executor() const { return *executors_[plan_]; }
  const std::deque<std::string>& warnings() const { return warnings_; }
  void warn(const std::string& text);

  // Each of these refuses an instance that is busy.
  void use_plan(size_t plan);
  void do_now(FunctionRef<void()> work);
  // `prepare` runs at once, and `work` on a thread of its own.
  void submit(FunctionRef<void()> prepare, std::function<void()> work);

  void wait();
  int descriptor();

  // Inside work.
  void run(std::span<const knap_input> inputs, std::span<const knap_output> outputs);

 private:
  enum class State { kIdle, kRunning, kSubmitted };

  void claim();
  void release_after(FunctionRef<void()> work);
  void gather_warnings();
  size_t plan_for(std::span<const knap_input> inputs) const;

  std::vector<std::unique_ptr<Executor>> executors_;
  size_t plan_ = 0;
  uint64_t runs_ = 0;
  std::optional<size_t> named_plan_;
  std::deque<std::string> warnings_;
  std::atomic<State> state_ = State::kIdle;
  pid_t process_ = getpid();
  std::optional<Background> background_;  // last, as its job uses the rest
};

}  // namespace knap
