// The RK3576 and the RK3568 on fakes of their kernels.
#include <gmock/gmock.h>

#include <thread>

#include "runtime/fallback.h"
#include "runtime/npu/drivers/drivers.h"
#include "targets/rockchip/selftest/selftest.h"
#include "targets/rockchip/sim/access.h"
#include "targets/rockchip/sim/sim_device.h"
#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/on_kernel.h"
#include "tools/pipeline.h"

namespace knap::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// A SiLU detector with pools and upsampling.
Buffer demo_blob(const std::string& chip) {
  const auto demo = std::filesystem::path(__FILE__).parent_path() / "../../apps/yolov5/demo";
  tools::CompileOptions options{.model = demo / "shapes.onnx", .target = chip};
  options.image = {{0, 0, 0}, {255, 255, 255}, fb::Color::Rgb};
  options.calibration = demo / "scene.jpg";
  options.pure_int8 = options.quick = true;
  Log log;
  return tools::compile(options, log).blob;
}

std::shared_ptr<const Program> demo_for(const std::string& chip) {
  return program_of(Model::from_memory(demo_blob(chip).bytes()));
}

int convolutions_on_npu(const Executor& executor) {
  int count = 0;
  for (size_t step = 0; step < executor.program().plan().steps.size(); ++step)
    count += executor.on_npu(step) && executor.program().plan().steps[step]->op.type == fb::Op::Conv
                 ? 1
                 : 0;
  return count;
}

class OnInt8Chip : public testing::TestWithParam<std::string> {};

TEST_P(OnInt8Chip, EachKernelGivesTheTwinsBytes) {
  const auto program = demo_for(GetParam());
  for (const auto& kernel : usable_kernels(GetParam())) {
    kernel->check_runs = 1;
    const auto executor = start_executor(program, 1, kernel->policy(kOptional, kChecked));
    EXPECT_THAT(executor->warnings(), IsEmpty());
    for (const uint64_t seed : {1, 2})
      EXPECT_TRUE(run_on_noise(*executor, seed) == run_on_cpu(program, seed))
          << executor->device_name();
    EXPECT_GT(convolutions_on_npu(*executor), 10);
    EXPECT_EQ(kernel->chained_jobs > 0, kernel->is_lut_module || kernel->rocket_minor_version > 0);
  }
}

TEST_P(OnInt8Chip, TheSelfTestPassesOnEachKernel) {
  for (const auto& kernel : usable_kernels(GetParam())) {
    std::string report;
    EXPECT_TRUE(rockchip::selftest(
        *targets::find_chip(GetParam()), [&] { return npu::open_device(*kernel); },
        [&](const std::string& line) { report += line; }))
        << report;
    EXPECT_THAT(report, HasSubstr("ties to even"));
  }
}

TEST_P(OnInt8Chip, AFileForAnotherChipRunsOnTheCpuAndNamesTheTarget) {
  const auto kernels = usable_kernels(GetParam());
  const auto program = NpuModel().load();
  Executor executor(program, 1, kernels[0]->policy(kOptional, kChecked));
  EXPECT_THAT(executor.warnings(), ElementsAre(HasSubstr("--target " + GetParam())));
  EXPECT_TRUE(run_on_noise(executor, 1) == run_on_cpu(program, 1));
  EXPECT_EQ(kernels[0]->jobs, 0);
}

// The loader builds each task again, so no word can lead outside the working memory.
TEST_P(OnInt8Chip, AChangedWordIsRefusedOrStaysInBounds) {
  const Buffer blob = demo_blob(GetParam());
  Random random(1);
  int refused = 0;
  for (int trial = 0; trial < 60; ++trial) {
    Container contents = open_container(blob.bytes());
    auto& steps = contents.model.plans[0]->steps;
    std::erase_if(steps, [](const auto& step) { return step->npu == nullptr; });
    std::swap(steps[0], steps[random.integer(0, std::ssize(steps) - 1)]);
    steps.resize(1);
    std::vector<uint64_t>& words = steps[0]->npu->words;
    words[random.integer(0, std::ssize(words) - 1)] ^= uint64_t{1} << random.integer(16, 47);
    try {
      const auto program = program_of(std::make_shared<const Model>(std::move(contents), nullptr));
      Executor executor(
          program, 1,
          {[] { return rockchip::make_sim_device(*targets::find_chip(GetParam())); }, true, false});
      run_on_noise(executor, 1);
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::Not(HasSubstr("access outside")));
      ++refused;
    }
  }
  EXPECT_GT(refused, 45);
}

INSTANTIATE_TEST_SUITE_P(, OnInt8Chip, testing::Values("rk3576", "rk3568"),
                         [](const auto& chip) { return chip.param; });

TEST(UnsafeRocket, IsLeftAlone) {
  for (const auto& [chip, way_out] :
       {std::pair("rk3576", "1.6 or later"), std::pair("rk3566", "the vendor's kernel")}) {
    const auto kernel = make_fake_rocket();
    kernel->chip = chip;
    kernel->rocket_minor_version = 5;
    EXPECT_THAT([&] { npu::open_device(*kernel); }, fails_with(way_out));
    EXPECT_EQ(kernel->allocations, 0);
  }
}

TEST(Rk3576Instances, NeverRunTwoJobsAtOnce) {
  const auto program = demo_for("rk3576");
  const std::vector<std::byte> expected = run_on_cpu(program, 1);
  for (const auto& kernel : usable_kernels("rk3576")) {
    const auto work = [&] {
      Executor executor(program, 1, kernel->policy(kRequired, kUnchecked));
      EXPECT_TRUE(run_on_noise(executor, 1) == expected);
    };
    std::thread other(work);
    work();
    other.join();
    EXPECT_THAT(kernel->cores_used, ElementsAre(0));
  }
}

TEST(Rk3568Lut, IsTriedLastAndItsLossKeepsTheConvolutionsOnTheNpu) {
  const auto program = demo_for("rk3568");
  for (const Fault fault : {Fault::kTimeOut, Fault::kWrongOutput}) {
    const auto kernel = std::move(usable_kernels("rk3568")[0]);
    kernel->check_runs = 1;
    const int convolutions =
        convolutions_on_npu(Executor(program, 1, kernel->policy(kRequired, kUnchecked)));
    int first_load = -1;
    kernel->fault_at_write = [&](uint16_t offset, uint32_t value) {
      if (offset != 0x4100 || value == 0) return Fault::kNone;
      if (first_load < 0) first_load = kernel->jobs - 1;
      return fault;
    };
    const auto executor = start_executor(program, 1, kernel->policy(kOptional, kChecked));
    EXPECT_EQ(first_load, std::ranges::count_if(program->plan().steps, [](const auto& step) {
                return step->npu != nullptr && step->npu->lut.empty();
              }));
    EXPECT_EQ(kernel->time_outs, fault == Fault::kTimeOut ? 1 : 0);
    EXPECT_THAT(executor->warnings(), ElementsAre(HasSubstr("the CPU applies the activations")));
    EXPECT_EQ(convolutions_on_npu(*executor), convolutions);

    const std::vector<std::byte> bytes = run_on_noise(*executor, 1), exact = run_on_cpu(program, 1);
    ASSERT_TRUE(bytes == run_on_cpu(without_lut(program), 1));
    double error = 0, norm = 0;
    for (size_t at = 0; at < bytes.size(); at += sizeof(float)) {
      const double wanted = rockchip::sim::load<float>(&exact[at]);
      error += std::pow(rockchip::sim::load<float>(&bytes[at]) - wanted, 2);
      norm += wanted * wanted;
    }
    EXPECT_LT(std::sqrt(error / norm), 0.03);
  }
}

TEST(Rk3568Chains, AreRefusedBehindAVerySmallResultUnlessTheJobEnds) {
  const auto program = demo_for("rk3568");
  npu::Chip careless = *program->model().chip();
  careless.ends_job = nullptr;
  std::vector<std::byte> arena(program->plan().arena_bytes + npu::kSpareBytes), constants(1 << 22),
      words(1 << 22);
  constexpr uint32_t kArena = 1 << 28, kConstants = 2 << 28, kWords = 3 << 28;
  rockchip::SimMemory memory;
  memory.map(kArena, arena);
  memory.map(kConstants, constants);
  memory.map(kWords, words);
  const auto run_for = [&](const npu::Chip& chip) {
    npu::CommandStream stream(chip, {}, kArena + program->plan().arena_bytes);
    for (size_t step = 0; step < program->plan().steps.size(); ++step) {
      const npu::StepCode* layer = program->npu_code(step);
      if (layer == nullptr) continue;
      stream.add(layer->code(), [&](const fb::Relocation& to) -> uint32_t {
        return npu::in_arena(to.base()) ? kArena + layer->arena_offset(to.base(), to.operand())
                                        : kConstants;
      });
    }
    stream.end_job();
    stream.place(words.data(), kWords);
    for (size_t job = 0; job < stream.job_count(); ++job) {
      const auto tasks = stream.job(job);
      targets::find_chip("rk3568")
          ->simulate(memory, {})
          ->run_chain(tasks[0].address, tasks[0].words - 1, tasks.size(), rockchip::Prefetch::kOff);
    }
  };
  EXPECT_THAT([&] { run_for(careless); }, fails_with("fault B10"));
  EXPECT_NO_THROW(run_for(*program->model().chip()));
}

}  // namespace
}  // namespace knap::test
