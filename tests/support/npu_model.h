// A small program with one NPU layer of each kind, put together by hand so that tests can damage
// it.
#pragma once

#include <memory>
#include <vector>

#include "runtime/executor.h"
#include "tests/support/random.h"

namespace knap::test {

class NpuModel {
 public:
  // In INT8, from "conv" through "residual", "depthwise", "table a", "table b", "add" and "pool"
  // to "last conv". In FP16 only the convolutions without a residual.
  explicit NpuModel(Type type = Type::I8);

  size_t index_of(const std::string& name) const;
  fb::NpuCodeT& code(const std::string& name) { return *plan.steps[index_of(name)]->npu; }
  std::shared_ptr<const Program> load() const;

  fb::PlanT plan;
  std::string target = "rk3588";

 private:
  uint32_t add_tensor(const TensorType& type, fb::Space space, uint64_t offset = 0);
  template <class T>
  uint32_t add_constant(const TensorType& type, const std::vector<T>& values);
  template <class Attributes>
  uint32_t add_step(const std::string& name, Attributes attributes,
                    const std::vector<uint32_t>& inputs);
  uint32_t add_conv(const std::string& name, std::vector<uint32_t> inputs, int64_t groups = 1);
  void encode_last_step();
  TensorType type_of(uint32_t tensor) const;

  Type type_;
  Random random_{7};
  std::vector<std::byte> constants_;
};

// All outputs' bytes, for inputs of seeded noise.
std::vector<std::byte> run_on_noise(Executor& executor, uint64_t seed);
std::vector<std::byte> run_on_cpu(const std::shared_ptr<const Program>& program, uint64_t seed);

}  // namespace knap::test
