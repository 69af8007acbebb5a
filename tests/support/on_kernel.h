// A fixture that runs the small NPU model on a fake kernel.
#pragma once

#include <gmock/gmock.h>

#include "tests/support/fake_kernel.h"
#include "tests/support/npu_model.h"

namespace knap::test {

inline constexpr bool kRequired = true, kOptional = false, kChecked = true, kUnchecked = false;

inline auto only_job(int wanted, Fault fault) {
  return [=](int job, size_t) { return job == wanted ? fault : Fault::kNone; };
}

inline Fault no_fault(int /*job*/, size_t /*tasks*/) { return Fault::kNone; }

class OnKernel : public testing::Test {
 protected:
  explicit OnKernel(Driver driver) : kernel(make_fake_kernel(driver)) {}

  Executor start(bool required, bool check, npu::Ledger* ledger = nullptr) const {
    npu::Policy policy = kernel->policy(required, check);
    policy.ledger = ledger;
    return {program, 1, policy};
  }
  // Two different frames, as a stale cache would repeat the first.
  void expect_right_answers(Executor& executor) const {
    for (const uint64_t seed : {1, 2})
      EXPECT_TRUE(run_on_noise(executor, seed) == run_on_cpu(program, seed)) << "frame " << seed;
  }

  std::unique_ptr<FakeKernel> kernel;
  NpuModel model;
  std::shared_ptr<const Program> program = model.load();
};

class OnEachKernel : public testing::WithParamInterface<Driver>, public OnKernel {
 protected:
  OnEachKernel() : OnKernel(GetParam()) {}
  static bool is_rocket() { return GetParam() == Driver::kRocket; }
};

inline std::string driver_label(const testing::TestParamInfo<Driver>& info) {
  return std::array{"Rocket", "Rknpu", "RknpuWithoutDrm",
                    "OldRknpuWithoutDrm"}[static_cast<size_t>(info.param)];
}

}  // namespace knap::test
