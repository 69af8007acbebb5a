// A tiny model, built without the compiler, that exercises one feature of the NPU.
#pragma once

#include <random>

#include "runtime/io/array.h"
#include "runtime/npu/words.h"
#include "targets/rockchip/layers/layer.h"

namespace knap::rockchip {

class Probe {
 public:
  using Tensor = uint32_t;

  explicit Probe(const Chip& chip) : chip_(chip) {}

  const Chip& chip() const { return chip_; }

  // Inputs are noise, except that an INT8 one starts by counting from -128 to 127.
  Tensor input(Type type, const Shape& shape);
  Tensor noise(Type type, const Shape& shape);
  // A layer for the NPU. The last one gives the result.
  template <class Attributes>
  Tensor add(Attributes attributes, const std::vector<Tensor>& inputs) {
    fb::OpUnion op;
    op.Set(std::move(attributes));
    return add_step(std::move(op), inputs, true);
  }

  // The layers added from now on give each core one range of rows.
  void share(std::vector<Rows> rows) { shares_ = std::move(rows); }
  // Changes the last layer's words, to ask the chip what the encoder avoids asking.
  void patch(npu::Field field, int64_t value);
  fb::NpuCodeT& code() { return *plan_.steps.back()->npu; }
  bool pools() const;

  // As FP32.
  std::vector<float> run(const npu::Policy& policy) const;

 private:
  Tensor add_tensor(const TensorType& type, fb::Space space, uint32_t port, int64_t offset);
  Tensor add_step(fb::OpUnion op, const std::vector<Tensor>& inputs, bool on_npu);
  Operand operand(Tensor tensor) const;
  io::Array random_array(const TensorType& type);

  const Chip& chip_;
  fb::PlanT plan_;
  std::vector<std::byte> constants_;
  std::vector<io::Array> inputs_;
  std::vector<Rows> shares_;
  std::minstd_rand random_;
};

}  // namespace knap::rockchip
