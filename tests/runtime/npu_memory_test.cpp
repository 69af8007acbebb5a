// What instances synchronise, and what they share.
#include "tests/support/checks.h"
#include "tests/support/on_kernel.h"

namespace knap::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class NpuMemory : public OnEachKernel {
 protected:
  int64_t bytes_synced_in_a_run(Executor& executor) const {
    run_on_noise(executor, 1);
    const int64_t before = kernel->synced_bytes;
    EXPECT_TRUE(run_on_noise(executor, 2) == run_on_cpu(program, 2));
    return kernel->synced_bytes - before;
  }
};

TEST_P(NpuMemory, ACrossingSynchronisesWhatCrossesAndNotTheArena) {
  constexpr int64_t kSpread = 8;
  for (const auto& tensor : model.plan.tensors)
    tensor->offset *= tensor->space == fb::Space::Arena ? kSpread : 1;
  model.plan.arena_bytes *= kSpread;
  program = model.load();
  Executor executor = start(kRequired, kUnchecked);
  // The input and the output cross, and on rocket the pool's too. There each is rounded to parts of
  // 32 KiB, and each of four jobs hands its end marker over and back.
  const int64_t most = is_rocket() ? 4 * 2 * (32 << 10) + 4 * 2 * (16 << 10) : 2 * 2 * 4096 + 512;
  EXPECT_LE(bytes_synced_in_a_run(executor), most);
  EXPECT_GT(static_cast<int64_t>(model.plan.arena_bytes), 2 * most);
}

TEST_P(NpuMemory, EachFailedSyncLeavesTheRunToTheCpu) {
  Executor counted = start(kRequired, kUnchecked);
  const int64_t at_load = kernel->syncs;
  run_on_noise(counted, 1);
  for (int64_t index = at_load, end = kernel->syncs; index < end; ++index) {
    const auto failing = make_fake_kernel(GetParam());
    failing->failing_sync = static_cast<int>(index);
    failing->leaks_expected = is_rocket();  // a job that could not be waited for
    Executor executor(program, 1, failing->policy(kOptional, kUnchecked));
    expect_right_answers(executor);
    EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("runs on the CPU"))) << index;
  }
}

TEST_P(NpuMemory, InstancesShareWeightsWhereTheKernelAllows) {
  npu::WeightShelf shelf;
  npu::Policy policy = kernel->policy(kRequired, kUnchecked);
  policy.shelf = &shelf;
  auto first = std::make_unique<Executor>(program, 1, policy);
  const size_t for_one = kernel->memory_bytes();
  {
    Executor second(program, 1, policy);
    const size_t saved = 2 * for_one - kernel->memory_bytes();
    // Three convolutions of 40 by 40 channels, in groups of 32 and atoms of 16.
    constexpr size_t kWeightBytes = 3UL * 64 * 48 * 9;
    EXPECT_TRUE(is_rocket() ? saved == 0 : saved > kWeightBytes) << saved;
    first.reset();
    expect_right_answers(second);
  }
  EXPECT_EQ(kernel->files_and_buffers(), 0U);
}

TEST_P(NpuMemory, AFileForAnUnknownChipRunsOnTheCpu) {
  model.target = "rk9999";
  program = model.load();
  Executor executor = start(kOptional, kChecked);
  EXPECT_TRUE(run_on_noise(executor, 1) == run_on_cpu(NpuModel().load(), 1));
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("compiled for 'rk9999'")));
  EXPECT_EQ(kernel->open_count, 0);
}

INSTANTIATE_TEST_SUITE_P(On, NpuMemory,
                         testing::Values(Driver::kRocket, Driver::kRknpu, Driver::kRknpuWithoutDrm),
                         driver_label);

class RocketWithGaps : public OnKernel {
 protected:
  RocketWithGaps() : OnKernel(Driver::kRocket) { kernel->address_gap = 4096; }
};

TEST_F(RocketWithGaps, KeepsTheArenaInOneBuffer) {
  Executor executor = start(kRequired, kChecked);
  expect_right_answers(executor);
}

}  // namespace
}  // namespace knap::test
