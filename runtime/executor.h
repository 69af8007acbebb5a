#pragma once

#include <memory>
#include <span>
#include <vector>

#include "runtime/core/buffer.h"
#include "runtime/program.h"

namespace knap {

inline constexpr int kMaxThreads = 256;

// The memory and threads for one run of a program at a time.
class Executor {
 public:
  // Called after each step, while its operands are still whole.
  using Observer = FunctionRef<void(size_t step, const Call& call)>;

  // 0 threads is the default number.
  Executor(std::shared_ptr<const Program> program, int threads);

  const Program& program() const { return *program_; }
  int threads() const { return pool_.size(); }
  void run(
      std::span<const knap_input> inputs, std::span<const knap_output> outputs,
      Observer observer = [](size_t, const Call&) {});

 private:
  // An operand that lies in one of the caller's buffers.
  struct Binding {
    size_t operand;
    const fb::TensorT* tensor;
  };

  std::shared_ptr<const Program> program_;
  ThreadPool pool_;
  Buffer arena_;
  Buffer scratch_;
  std::vector<View> operands_;  // each step's inputs, then its outputs
  std::vector<Binding> bindings_;
};

}  // namespace knap
