// Jobs that go wrong during runs.
#include "tests/support/checks.h"
#include "tests/support/on_kernel.h"
#include "tests/support/temporary_folder.h"

namespace knap::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class NpuTimeOut : public OnEachKernel {};

TEST_P(NpuTimeOut, CostsOneRunOnTheCpu) {
  Executor executor = start(kOptional, kChecked);
  kernel->fault = only_job(kernel->jobs + (is_rocket() ? 1 : 0), Fault::kTimeOut);
  expect_right_answers(executor);
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("timed out; such a run is repeated")));
  EXPECT_TRUE(executor.on_npu(model.index_of("conv")));
}

TEST_P(NpuTimeOut, ThatSpoilsLaterJobsGivesNoWrongResult) {
  Executor executor = start(kOptional, kChecked);
  kernel->fault = [first = kernel->jobs](int job, size_t) {
    return job == first ? Fault::kTimeOut : Fault::kWrongOutput;
  };
  for (int round = 0; round < 3; ++round) expect_right_answers(executor);
  EXPECT_STREQ(executor.device_name(), "cpu");
}

TEST_P(NpuTimeOut, ThreeTimesEndsTheNpusUseAndIsRemembered) {
  const TemporaryFolder folder;
  kernel->fault = [](int, size_t) { return Fault::kTimeOut; };
  for (int process = 0; process < 2; ++process) {
    npu::Ledger ledger(folder.path("cache"));
    Executor executor = start(kOptional, kUnchecked, &ledger);
    for (int round = 0; round < 4; ++round) expect_right_answers(executor);
    EXPECT_STREQ(executor.device_name(), "cpu");
    EXPECT_THAT(executor.warnings().back(), HasSubstr("the model runs on the CPU"));
    EXPECT_EQ(kernel->time_outs, 3);
  }
}

TEST_P(NpuTimeOut, FailsTheRunWhenTheNpuIsRequired) {
  Executor executor = start(kRequired, kUnchecked);
  kernel->fault = only_job(0, Fault::kTimeOut);
  EXPECT_THAT([&] { run_on_noise(executor, 1); }, fails_with("timed out"));
  expect_right_answers(executor);
  kernel->fault = [](int, size_t) { return Fault::kTimeOut; };
  for (int run = 0; run < 5; ++run)
    EXPECT_THAT([&] { run_on_noise(executor, 1); },
                fails_with(run == 0 ? "timed out" : "keeps timing out"));
  EXPECT_EQ(kernel->time_outs, 3);
}

INSTANTIATE_TEST_SUITE_P(On, NpuTimeOut, testing::Values(Driver::kRocket, Driver::kRknpu),
                         driver_label);

// Another process's time-out.
class NpuReset : public OnKernel {
 protected:
  NpuReset() : OnKernel(Driver::kRknpu) {}
};

TEST_F(NpuReset, IsRetriedAtLoadAndInARun) {
  kernel->fault = [](int job, size_t) { return job % 4 == 0 ? Fault::kReset : Fault::kNone; };
  Executor executor = start(kRequired, kChecked);
  for (int round = 0; round < 2; ++round) expect_right_answers(executor);
  EXPECT_THAT(executor.warnings(), ElementsAre());
}

TEST_F(NpuReset, ThatLastsLendsTheModelToTheCpu) {
  Executor executor = start(kOptional, kUnchecked);
  kernel->fault = [](int, size_t) { return Fault::kReset; };
  for (int round = 0; round < 10; ++round) expect_right_answers(executor);
  // Three tries in each of runs 0, 1, 3, 6 and 11.
  EXPECT_EQ(kernel->jobs, 15);
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("another program")));
  kernel->fault = no_fault;
  expect_right_answers(executor);
  EXPECT_TRUE(executor.on_npu(model.index_of("conv")));
}

TEST_F(NpuReset, ThatLastsFailsTheRunWhenTheNpuIsRequired) {
  Executor executor = start(kRequired, kUnchecked);
  kernel->fault = [](int, size_t) { return Fault::kReset; };
  EXPECT_THAT([&] { run_on_noise(executor, 1); }, fails_with("broke off a job"));
  kernel->fault = no_fault;
  expect_right_answers(executor);
}

}  // namespace
}  // namespace knap::test
