#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/npu/step_code.h"
#include "runtime/ops/op.h"

namespace knap {

inline constexpr int64_t kMaxArenaBytes = int64_t{1} << 34;

class Model;

// One of a model's plans, checked in full and with its kernels prepared.
class Program {
 public:
  // Both must outlive it.
  Program(const Model& model, fb::PlanT& plan);

  const Model& model() const { return model_; }
  const fb::PlanT& plan() const { return plan_; }
  const kernels::Kernels& kernels() const;
  // Only constants have data.
  const View& view(uint32_t tensor) const { return views_[tensor]; }
  // From its first byte to its last; empty if it lies elsewhere.
  npu::Range arena_range(uint32_t tensor) const { return arena_ranges_[tensor]; }
  const Kernel& kernel(size_t step) const { return *step_kernels_[step]; }
  // Null for a step that only the CPU can run.
  const npu::StepCode* npu_code(size_t step) const { return npu_codes_[step].get(); }
  int64_t scratch_bytes() const { return scratch_bytes_; }

 private:
  void add_view(const fb::TensorT& tensor);
  int64_t space_bytes(const fb::TensorT& tensor) const;
  std::unique_ptr<Kernel> prepare(const fb::StepT& step) const;
  std::unique_ptr<npu::StepCode> npu_code_of(fb::StepT& step) const;

  const Model& model_;
  fb::PlanT& plan_;
  std::vector<View> views_;
  std::vector<npu::Range> arena_ranges_;
  std::vector<std::unique_ptr<Kernel>> step_kernels_;
  std::vector<std::unique_ptr<npu::StepCode>> npu_codes_;
  int64_t scratch_bytes_ = 0;
};

inline TensorType port_type(const fb::PortT& port) { return {port.type, port.shape}; }

// "layer 'conv1' (Conv)", for messages.
std::string describe(const fb::StepT& step);

}  // namespace knap
