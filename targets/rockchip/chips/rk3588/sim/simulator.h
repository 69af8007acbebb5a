#pragma once

#include <memory>

#include "targets/rockchip/sim/core.h"

namespace knap::rk3588 {

using rockchip::Prefetch;
using rockchip::SimMemory;
using rockchip::SimOptions;

class Simulator final : public rockchip::SimCore {
 public:
  // The memory must outlive the simulator. Its regions may change between calls.
  explicit Simulator(const SimMemory& memory, SimOptions options = {});
  ~Simulator() override;

  void begin_job() override;
  uint8_t run_task(uint32_t address, uint32_t words) override;
  std::vector<npu::Task> run_chain(uint32_t address, uint32_t amount, uint32_t count,
                                   Prefetch prefetch) override;
  const std::vector<std::string>& warnings() const override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace knap::rk3588
