#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/npu/layer.h"
#include "runtime/ops/op.h"

namespace knap {

inline constexpr int64_t kMaxArenaBytes = int64_t{1} << 34;

// A model that has been checked in full and has its kernels prepared. Read-only, so instances
// on any thread share it.
class Program {
 public:
  // `owner` keeps the constants alive.
  Program(fb::ModelT model, std::span<const std::byte> constants, std::shared_ptr<const void> owner,
          const kernels::Kernels& kernels, uint64_t fingerprint = 0);

  // Errors name the file.
  static std::shared_ptr<const Program> from_file(const std::string& path);
  static std::shared_ptr<const Program> from_memory(std::span<const std::byte> file);

  const fb::ModelT& model() const { return model_; }
  const kernels::Kernels& kernels() const { return kernels_; }
  // Tells one file from another; 0 for a program that comes from none.
  uint64_t fingerprint() const { return fingerprint_; }
  // Only constants have data.
  const View& view(uint32_t tensor) const { return views_[tensor]; }
  const Kernel& kernel(size_t step) const { return *step_kernels_[step]; }
  // Null for a step that only the CPU can run.
  const npu::Layer* npu_layer(size_t step) const { return npu_layers_[step].get(); }
  int64_t scratch_bytes() const { return scratch_bytes_; }
  int64_t constant_bytes() const { return std::ssize(constants_); }

 private:
  View checked_view(const fb::TensorT& tensor) const;
  int64_t space_bytes(const fb::TensorT& tensor) const;
  std::unique_ptr<Kernel> prepare(const fb::StepT& step) const;
  std::unique_ptr<npu::Layer> npu_layer_of(fb::StepT& step) const;

  fb::ModelT model_;
  std::span<const std::byte> constants_;
  std::shared_ptr<const void> owner_;
  const kernels::Kernels& kernels_;
  uint64_t fingerprint_;
  std::vector<View> views_;
  std::vector<std::unique_ptr<Kernel>> step_kernels_;
  std::vector<std::unique_ptr<npu::Layer>> npu_layers_;
  int64_t scratch_bytes_ = 0;
};

inline TensorType port_type(const fb::PortT& port) { return {port.type, port.shape}; }

// "layer 'conv1' (Conv)", for messages.
std::string describe(const fb::StepT& step);

}  // namespace knap
