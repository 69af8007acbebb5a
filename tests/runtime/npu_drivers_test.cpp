// The real drivers and the executor, on fakes of both kernels.
#include <gmock/gmock.h>

#include <thread>

#include "tests/support/allocations.h"
#include "tests/support/checks.h"
#include "tests/support/fake_kernel.h"
#include "tests/support/npu_model.h"

namespace knap::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr bool kRequired = true, kOptional = false, kChecked = true, kUnchecked = false;

auto only_job(int wanted, Fault fault) {
  return [=](int job, size_t) { return job == wanted ? fault : Fault::kNone; };
}

class OnKernel : public testing::Test {
 protected:
  explicit OnKernel(Driver driver) : kernel(make_fake_kernel(driver)) {}

  Executor start(bool required, bool check) const {
    return {program, 1, kernel->policy(required, check)};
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

class NpuDriver : public testing::WithParamInterface<Driver>, public OnKernel {
 protected:
  NpuDriver() : OnKernel(GetParam()) {}
  static bool is_rocket() { return GetParam() == Driver::kRocket; }
};

class Rocket : public OnKernel {
 protected:
  Rocket() : OnKernel(Driver::kRocket) {}
};

TEST_P(NpuDriver, GivesTheCpusBytes) {
  ASSERT_TRUE(run_on_cpu(program, 1) != run_on_cpu(program, 2));
  Executor executor = start(kRequired, kChecked);
  const int jobs_at_load = kernel->jobs;
  expect_right_answers(executor);
  EXPECT_STREQ(executor.device_name(), is_rocket() ? "rocket" : "rknpu");
  EXPECT_TRUE(executor.on_npu(model.index_of("conv")));
  EXPECT_EQ(executor.on_npu(model.index_of("pool")), !is_rocket());
  EXPECT_EQ(executor.warnings().size(), is_rocket() ? 1U : 0U);
  // The second table starts a job, and so does the layer after a pool on the CPU.
  EXPECT_EQ(kernel->jobs - jobs_at_load, 2 * (is_rocket() ? 3 : 2));
}

TEST_P(NpuDriver, RunsLayerByLayerAndBack) {
  Executor executor = start(kRequired, kUnchecked);
  EXPECT_EQ(kernel->jobs, 0);
  executor.set_layer_by_layer(true);
  expect_right_answers(executor);
  EXPECT_EQ(kernel->jobs, 2 * (is_rocket() ? 7 : 8));
  executor.set_layer_by_layer(false);
  expect_right_answers(executor);
}

TEST_P(NpuDriver, AllocatesNothingDuringARun) {
  Executor executor = start(kRequired, kUnchecked);
  std::vector<std::byte> in(port_type(*model.model.inputs[0]).bytes()), out(in.size());
  const knap_input input{in.data(), in.size()};
  const knap_output output{out.data(), out.size()};
  const int buffers = kernel->allocations;
  const int64_t before = allocation_count() - kernel->own_heap_calls;
  executor.run({&input, 1}, {&output, 1});
  EXPECT_EQ(allocation_count() - kernel->own_heap_calls, before);
  EXPECT_EQ(kernel->allocations, buffers);
}

TEST_P(NpuDriver, ThreeInstancesLandOnThreeCores) {
  kernel->jobs_to_gather = 3;
  std::vector<std::jthread> threads;
  for (int instance = 0; instance < 3; ++instance) {
    threads.emplace_back([&] {
      Executor executor = start(kRequired, kUnchecked);
      expect_right_answers(executor);
    });
  }
  threads.clear();
  EXPECT_THAT(kernel->cores_used, ElementsAre(0, 1, 2));
}

TEST_P(NpuDriver, MovesALayerThatFailsTheCheckToTheCpu) {
  for (const auto& [fault, words] :
       {std::pair{Fault::kWrongOutput, "wrong result"}, std::pair{Fault::kTimeOut, "timed out"}}) {
    kernel->fault = only_job(kernel->jobs + 1, fault);
    Executor executor = start(kOptional, kChecked);
    EXPECT_THAT(executor.warnings(), Contains(AllOf(HasSubstr("'residual'"), HasSubstr(words))));
    EXPECT_FALSE(executor.on_npu(model.index_of("residual")));
    expect_right_answers(executor);
    EXPECT_TRUE(executor.on_npu(model.index_of("depthwise")));

    kernel->fault = only_job(kernel->jobs + 1, fault);
    EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with(words));
  }
}

TEST_P(NpuDriver, ChecksFp16LayersWithATolerance) {
  const NpuModel fp16(Type::F16);
  kernel->fault = only_job(1, Fault::kWrongOutput);
  const Executor executor(fp16.load(), 1, kernel->policy(kOptional, kChecked));
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("'depthwise' (Conv) gives a wrong")));
}

TEST_P(NpuDriver, SplitsJobsWhenLayersFailOnlyTogether) {
  // Each layer is one task, and rocket's jobs have one more.
  kernel->fault = [](int, size_t tasks) { return tasks > 2 ? Fault::kWrongOutput : Fault::kNone; };
  Executor executor = start(kOptional, kChecked);
  expect_right_answers(executor);
  EXPECT_THAT(executor.warnings(), Contains(HasSubstr("a job of its own")));
  EXPECT_TRUE(executor.on_npu(model.index_of("conv")));
}

TEST_P(NpuDriver, GivesUpAfterThreeTimeOuts) {
  kernel->fault = [](int, size_t) { return Fault::kTimeOut; };
  Executor executor = start(kOptional, kChecked);
  expect_right_answers(executor);
  EXPECT_EQ(kernel->jobs, 3);
  EXPECT_STREQ(executor.device_name(), "cpu");
}

TEST_P(NpuDriver, RepeatsARunThatTimesOutOnTheCpu) {
  Executor executor = start(kOptional, kUnchecked);
  expect_right_answers(executor);
  kernel->fault = only_job(kernel->jobs + 1, Fault::kTimeOut);
  expect_right_answers(executor);
  EXPECT_THAT(executor.warnings().back(), HasSubstr("timed out; the model runs on the CPU"));
  EXPECT_STREQ(executor.device_name(), "cpu");
}

TEST_P(NpuDriver, FailsARunThatTimesOutWhenTheNpuIsRequired) {
  Executor executor = start(kRequired, kUnchecked);
  kernel->fault = only_job(0, Fault::kTimeOut);
  EXPECT_THAT([&] { run_on_noise(executor, 1); }, fails_with("timed out"));
  expect_right_answers(executor);
}

TEST_P(NpuDriver, SurvivesEachFailedAllocationAndMapping) {
  start(kRequired, kChecked);
  const int buffers = kernel->allocations;
  ASSERT_GE(buffers, 4);
  for (int FakeKernel::*failing : {&FakeKernel::failing_allocation, &FakeKernel::failing_mapping}) {
    for (int index = 0; index < buffers; ++index) {
      kernel = make_fake_kernel(GetParam());
      (*kernel).*failing = index;
      EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with("memory"));
      kernel = make_fake_kernel(GetParam());
      (*kernel).*failing = index;
      Executor executor = start(kOptional, kChecked);
      expect_right_answers(executor);
      EXPECT_THAT(executor.warnings().back(), HasSubstr("the model runs on the CPU"));
    }
  }
}

TEST_P(NpuDriver, NamesTheFileThatItMayNotOpen) {
  kernel->permitted = false;
  EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with("add this user to that file's"));
  Executor executor = start(kOptional, kChecked);
  expect_right_answers(executor);
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("Permission denied")));
}

TEST_P(NpuDriver, LeavesAnotherChipAlone) {
  kernel->compatible = std::string("vendor,board\0rockchip,rk3576\0", 29);
  EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with("'rockchip,rk3576', not an RK3588"));
  EXPECT_EQ(kernel->open_count, 0);
  kernel->compatible.clear();
  EXPECT_STRNE(start(kRequired, kChecked).device_name(), "cpu");
}

std::string driver_label(const testing::TestParamInfo<Driver>& info) {
  return std::array{"Rocket", "Rknpu", "RknpuWithoutDrm", "OldRknpuWithoutDrm"}[info.index];
}

INSTANTIATE_TEST_SUITE_P(On, NpuDriver,
                         testing::Values(Driver::kRocket, Driver::kRknpu, Driver::kRknpuWithoutDrm,
                                         Driver::kOldRknpuWithoutDrm),
                         driver_label);

TEST_F(Rocket, NoticesAJobThatTheKernelDropped) {
  Executor executor = start(kRequired, kUnchecked);
  expect_right_answers(executor);
  kernel->fault = only_job(kernel->jobs, Fault::kDropped);
  EXPECT_THAT([&] { run_on_noise(executor, 1); }, fails_with("timed out"));
}

TEST_F(Rocket, ClosesNothingUnderAJobThatNeverEnds) {
  kernel->leaks_expected = true;
  kernel->fault = only_job(0, Fault::kNeverEnds);
  Executor executor = start(kOptional, kUnchecked);
  expect_right_answers(executor);
  EXPECT_STREQ(executor.device_name(), "cpu");
}

TEST_F(Rocket, IsNotOpenedForAModelWithoutNpuLayers) {
  for (const auto& step : model.model.steps) step->npu = nullptr;
  model.model.target = "cpu";
  program = model.load();
  EXPECT_TRUE(start(kOptional, kChecked).warnings().empty());
  EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with("--target rk3588"));
  EXPECT_EQ(kernel->open_count, 0);
}

}  // namespace
}  // namespace knap::test
