// The real drivers and the executor, on fakes of both kernels.
#include <gmock/gmock.h>

#include <csignal>
#include <thread>

#include "tests/support/allocations.h"
#include "tests/support/checks.h"
#include "tests/support/on_kernel.h"

namespace knap::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class NpuDriver : public OnEachKernel {};

class Rocket : public OnKernel {
 protected:
  Rocket() : OnKernel(Driver::kRocket) {}
};

class Rknpu : public OnKernel {
 protected:
  Rknpu() : OnKernel(Driver::kRknpu) {}
};

TEST_P(NpuDriver, GivesTheCpusBytes) {
  ASSERT_TRUE(run_on_cpu(program, 1) != run_on_cpu(program, 2));
  Executor executor = start(kRequired, kChecked);
  const int jobs_at_load = kernel->jobs;
  expect_right_answers(executor);
  EXPECT_STREQ(executor.device_name(), is_rocket() ? "rocket" : "rknpu");
  EXPECT_TRUE(executor.on_npu(model.index_of("conv")));
  EXPECT_EQ(executor.on_npu(model.index_of("pool")), !is_rocket());
  EXPECT_THAT(executor.warnings(), ElementsAre());
  // On rocket the first table starts a job, and so does the layer after the pool.
  EXPECT_EQ(kernel->jobs - jobs_at_load, 2 * (is_rocket() ? 3 : 1));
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
  std::vector<std::byte> in(port_type(*model.plan.inputs[0]).bytes()), out(in.size());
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

TEST_P(NpuDriver, SurvivesEachFailedAllocationAndMapping) {
  start(kRequired, kChecked);
  const int buffers = kernel->allocations;
  ASSERT_GE(buffers, 4);
  for (const auto& [failing, count] : {std::pair(&FakeKernel::failing_allocation, buffers),
                                       std::pair(&FakeKernel::failing_mapping, kernel->mappings)}) {
    for (int index = 0; index < count; ++index) {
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
  kernel->chip = "rk3562";
  EXPECT_THAT([&] { start(kRequired, kChecked); },
              fails_with("'rockchip,rk3562', not an RK3568 or RK3576 or RK3588"));
  EXPECT_EQ(kernel->open_count, 0);
}

TEST_P(NpuDriver, TellsTheChipInAContainer) {
  kernel->shows_device_tree = false;
  EXPECT_STRNE(start(kRequired, kUnchecked).device_name(), "cpu");
  kernel->chip = "rk3562";
  EXPECT_THAT([&] { start(kRequired, kUnchecked); }, fails_with("this chip is 'rockchip,rk3562-"));
  kernel->shows_sysfs = false;
  Executor executor = start(kOptional, kUnchecked);
  expect_right_answers(executor);
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("cannot tell whether this chip")));
}

TEST_P(NpuDriver, DeliversASignalThatArrivesDuringAJob) {
  static volatile std::sig_atomic_t handled = 0;
  handled = 0;
  const auto before = std::signal(SIGUSR1, [](int) { handled = handled + 1; });
  Executor executor = start(kRequired, kUnchecked);
  kernel->fault = [](int, size_t) { return Fault::kSignal; };
  expect_right_answers(executor);
  EXPECT_EQ(handled, kernel->jobs);
  std::signal(SIGUSR1, before);
}

INSTANTIATE_TEST_SUITE_P(On, NpuDriver,
                         testing::Values(Driver::kRocket, Driver::kRknpu, Driver::kRknpuWithoutDrm,
                                         Driver::kOldRknpuWithoutDrm),
                         driver_label);

TEST_F(Rknpu, PrefetchesUnlessTheJobHasATable) {
  Executor executor = start(kRequired, kUnchecked);
  executor.set_layer_by_layer(true);
  run_on_noise(executor, 1);
  EXPECT_EQ(kernel->jobs - kernel->prefetching_jobs, 2);
}

TEST_F(Rknpu, RefusesADriverBefore082) {
  kernel->rknpu_version = 604;
  EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with("version 0.6.4; update the kernel"));
  kernel->rknpu_version = 801;
  EXPECT_STREQ(start(kOptional, kChecked).device_name(), "cpu");
}

TEST_F(Rocket, HoldsBackTheProcessesExitAfterAJob) {
  Executor executor = start(kRequired, kUnchecked);
  run_on_noise(executor, 1);
  EXPECT_GE(kernel->earliest_exit, kernel->monotonic_nanoseconds() + 50'000'000);
}

TEST_F(Rocket, NamesTheUdevRule) {
  kernel->permitted = false;
  EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with("udev rule"));
}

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
  for (const auto& step : model.plan.steps) step->npu = nullptr;
  model.target = "cpu";
  program = model.load();
  EXPECT_TRUE(start(kOptional, kChecked).warnings().empty());
  EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with("compile it with --target"));
  EXPECT_EQ(kernel->open_count, 0);
}

}  // namespace
}  // namespace knap::test
