// The check at load, on fake kernels that fail in chosen ways.
#include <filesystem>
#include <thread>

#include "tests/support/checks.h"
#include "tests/support/on_kernel.h"
#include "tests/support/temporary_folder.h"

namespace knap::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

bool turns_table_on(uint16_t offset, uint32_t value) { return offset == 0x4070 && value == 0x302; }

class NpuLoadCheck : public OnEachKernel {
 protected:
  void hang_on_tables() const {
    kernel->fault_at_write = [](uint16_t offset, uint32_t value) {
      return turns_table_on(offset, value) ? Fault::kTimeOut : Fault::kNone;
    };
  }
  void expect_only_tables_moved(Executor& executor) const {
    expect_right_answers(executor);
    for (const char* name : {"table a", "table b"})
      EXPECT_FALSE(executor.on_npu(model.index_of(name))) << name;
    for (const char* name : {"conv", "residual", "depthwise", "add", "last conv"})
      EXPECT_TRUE(executor.on_npu(model.index_of(name))) << name;
  }

  TemporaryFolder folder;
};

TEST_P(NpuLoadCheck, MovesALayerWithAWrongResultToTheCpu) {
  kernel->fault = only_job(1, Fault::kWrongOutput);
  Executor executor = start(kOptional, kChecked);
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("'last conv' (Conv) gives a wrong")));
  expect_right_answers(executor);
  EXPECT_FALSE(executor.on_npu(model.index_of("last conv")));
  EXPECT_TRUE(executor.on_npu(model.index_of("conv")));

  kernel->fault = only_job(kernel->jobs, Fault::kWrongOutput);
  EXPECT_THAT([&] { start(kRequired, kChecked); }, fails_with("wrong result"));
}

TEST_P(NpuLoadCheck, OneTimeOutCondemnsItsKind) {
  hang_on_tables();
  Executor executor = start(kOptional, kChecked);
  expect_only_tables_moved(executor);
  EXPECT_EQ(kernel->time_outs, 1);
  EXPECT_THAT(executor.warnings(),
              ElementsAre(AllOf(HasSubstr("timed out"), HasSubstr("(activation table)"))));
}

TEST_P(NpuLoadCheck, TriesThePlainestKindFirst) {
  // Without the first layer, one with a fused sum leads the model.
  model.plan.steps[model.index_of("conv")]->npu = nullptr;
  program = model.load();
  kernel->fault = only_job(0, Fault::kTimeOut);
  Executor executor = start(kOptional, kChecked);
  EXPECT_THAT(executor.warnings(),
              ElementsAre(AllOf(HasSubstr("'last conv'"), HasSubstr("(convolution)"))));
  expect_right_answers(executor);
  EXPECT_FALSE(executor.on_npu(model.index_of("depthwise")));
  EXPECT_TRUE(executor.on_npu(model.index_of("add")));
}

TEST_P(NpuLoadCheck, NeverCausesMoreThanThreeTimeOuts) {
  kernel->fault = [](int, size_t) { return Fault::kTimeOut; };
  Executor executor = start(kOptional, kChecked);
  expect_right_answers(executor);
  // A convolution, an elementwise task, and a pool where the driver has them.
  EXPECT_EQ(kernel->jobs, is_rocket() ? 2 : 3);
  EXPECT_STREQ(executor.device_name(), "cpu");
}

TEST_P(NpuLoadCheck, CatchesAFaultThatComesAndGoes) {
  kernel->check_runs = npu::kUsualCheckRuns;
  int tables = 0;
  kernel->fault_at_write = [&](uint16_t offset, uint32_t value) {
    return turns_table_on(offset, value) && ++tables % 50 == 0 ? Fault::kWrongOutput : Fault::kNone;
  };
  // The convolutions would only make it slow.
  for (const char* name : {"conv", "residual", "depthwise", "last conv"})
    model.plan.steps[model.index_of(name)]->npu = nullptr;
  program = model.load();
  Executor executor = start(kOptional, kChecked);
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("activation table) run on the CPU")));
  expect_right_answers(executor);
  EXPECT_FALSE(executor.on_npu(model.index_of("table b")));
  EXPECT_TRUE(executor.on_npu(model.index_of("add")));
}

TEST_P(NpuLoadCheck, ChecksFp16LayersWithATolerance) {
  program = NpuModel(Type::F16).load();
  EXPECT_THAT(start(kRequired, kChecked).warnings(), ElementsAre());
  kernel->fault = only_job(kernel->jobs + 2, Fault::kWrongOutput);
  EXPECT_THAT(start(kOptional, kChecked).warnings(),
              ElementsAre(HasSubstr("'depthwise' (Conv) gives a wrong")));
}

TEST_P(NpuLoadCheck, SplitsJobsWhenLayersFailOnlyTogether) {
  for (const Type type : {Type::I8, Type::F16}) {
    for (const Fault fault : {Fault::kWrongOutput, Fault::kTimeOut}) {
      program = NpuModel(type).load();
      kernel->time_outs = 0;
      // Each layer is one task, and rocket's jobs have one more.
      kernel->fault = [=](int, size_t tasks) { return tasks > 2 ? fault : Fault::kNone; };
      Executor executor = start(kOptional, kChecked);
      EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("a job of its own")));
      if (type == Type::I8) expect_right_answers(executor);
      EXPECT_TRUE(executor.on_npu(model.index_of("conv")));
      EXPECT_EQ(kernel->time_outs, fault == Fault::kTimeOut ? 1 : 0);
    }
  }
}

TEST_P(NpuLoadCheck, IsMadeOnceForAllInstances) {
  hang_on_tables();
  start(kOptional, kChecked);
  const int jobs_in_a_check = std::exchange(kernel->jobs, 0);
  npu::Ledger ledger;
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads)
    thread =
        std::jthread([&] { EXPECT_EQ(start(kOptional, kChecked, &ledger).warnings().size(), 1U); });
  threads.clear();
  program = model.load();
  Executor executor = start(kOptional, kChecked, &ledger);
  EXPECT_EQ(kernel->jobs, jobs_in_a_check);
  expect_only_tables_moved(executor);
}

TEST_P(NpuLoadCheck, RemembersATimeOutAcrossRestarts) {
  const std::string cache = folder.path("new/cache");
  hang_on_tables();
  npu::Ledger first(cache);
  EXPECT_THAT([&] { start(kRequired, kChecked, &first); }, fails_with("timed out"));
  const std::string file = std::filesystem::directory_iterator(cache)->path();
  for (const bool check : {kChecked, kUnchecked}) {
    npu::Ledger later(cache);
    Executor executor = start(kOptional, check, &later);
    expect_only_tables_moved(executor);
    EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("delete " + file)));
  }
  EXPECT_EQ(kernel->time_outs, 1);

  kernel->release = "6.2.0";
  start(kOptional, kChecked, &first);
  EXPECT_EQ(kernel->time_outs, 2) << "another kernel gets a new chance";
}

TEST_P(NpuLoadCheck, DoesWithoutACacheThatItCannotUse) {
  hang_on_tables();
  npu::Ledger blocked(folder.write("a file", "") + "/cache");
  Executor executor = start(kOptional, kChecked, &blocked);
  expect_only_tables_moved(executor);

  npu::Ledger first(folder.path("cache"));
  start(kOptional, kChecked, &first);
  std::ofstream(std::filesystem::directory_iterator(folder.path("cache"))->path())
      << "layer 9999\n";
  npu::Ledger damaged(folder.path("cache"));
  EXPECT_THAT(start(kOptional, kChecked, &damaged).warnings(), Contains(HasSubstr("'table a'")));
}

INSTANTIATE_TEST_SUITE_P(On, NpuLoadCheck, testing::Values(Driver::kRocket, Driver::kRknpu),
                         driver_label);

TEST(NpuLedger, KeepsModelsApart) {
  npu::Ledger ledger;
  ledger.open(1, "device").set_checked();
  EXPECT_TRUE(ledger.open(1, "device").is_checked());
  EXPECT_FALSE(ledger.open(2, "device").is_checked());
}

TEST(NpuLedger, FindsTheUsersCacheFolder) {
  const auto in_child = [] {
    clearenv();
    std::string found = npu::cache_folder();
    for (const auto& [name, value] : {std::pair{"HOME", "/h"},
                                      {"XDG_CACHE_HOME", "relative"},
                                      {"XDG_CACHE_HOME", "/x"},
                                      {"KNAPPER_CACHE_DIR", "/k"},
                                      {"KNAPPER_CACHE_DIR", ""}}) {
      setenv(name, value, 1);
      found += "," + npu::cache_folder();
    }
    std::fputs(found.c_str(), stderr);
    std::_Exit(0);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0),
              "^,/h/.cache/knapper,/h/.cache/knapper,/x/knapper,/k,$");
}

}  // namespace
}  // namespace knap::test
