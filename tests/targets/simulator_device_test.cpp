// What surrounds the simulator's core: chains, the device, job folders and the disassembler.
#include "targets/rockchip/chips/rk3588/chip.h"
#include "targets/rockchip/chips/rk3588/sim/simulator.h"
#include "targets/rockchip/sim/job_folder.h"
#include "targets/rockchip/sim/sim_device.h"
#include "tests/support/checks.h"
#include "tests/support/temporary_folder.h"
#include "tests/targets/simulator_tasks.h"

namespace knap::rk3588::sim::fixture {
namespace {

using rockchip::JobFolder;
using test::fails_with;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr npu::Syncs kWhole = npu::Syncs::kWhole;

std::vector<std::byte> bytes_of_words(const std::vector<uint64_t>& words) {
  const auto bytes = std::as_bytes(std::span(words));
  return {bytes.begin(), bytes.end()};
}

// Two linked tasks, each of which adds 3 to what the one before wrote.
class SimulatorDevice : public testing::Test {
 protected:
  SimulatorDevice() {
    const auto length = static_cast<uint32_t>(copy_task().words().size());
    for (const uint32_t i : {0, 1}) {
      tasks.push_back({commands->address() + 1024 * i, length, npu::kDpuBlocks});
      const auto words = copy_task()
                             .set(dpu_rdma::SRC_BASE_ADDR::kOffset, data->address() + 256 * i)
                             .set(dpu::DST_BASE_ADDR::kOffset, data->address() + 256 * (i + 1))
                             .set(dpu::OUT_CVT_OFFSET::kOffset, 3)
                             .words(commands->address() + 1024, i == 0 ? length : 2);
      std::ranges::copy(bytes_of_words(words), &commands->bytes()[size_t{1024} * i]);
    }
    commands->to_device();
    data->to_device();
  }
  auto running() {
    return [this] { EXPECT_EQ(device->run({tasks, read, written}), npu::Outcome::kDone); };
  }

  std::unique_ptr<npu::Device> device = rockchip::make_sim_device(chip());
  std::unique_ptr<npu::DeviceBuffer> commands = device->allocate(4096, kWhole);
  std::unique_ptr<npu::DeviceBuffer> data = device->allocate(768, kWhole);
  std::vector<npu::Task> tasks;
  std::vector<npu::DeviceBuffer*> read{commands.get()};
  std::vector<npu::DeviceBuffer*> written{data.get()};
};

TEST_F(SimulatorDevice, FollowsLinks) {
  running()();
  EXPECT_EQ(data->bytes().back(), std::byte{0}) << "the CPU sees nothing before a sync";
  data->to_cpu();
  EXPECT_EQ(data->bytes().back(), std::byte{6});
}

TEST_F(SimulatorDevice, LinksMustAgreeWithTheJob) {
  tasks[1].address += 16;
  EXPECT_THAT(running(), fails_with("task 1: the job lists"));
  tasks.push_back(tasks[0]);
  EXPECT_THAT(running(), fails_with("task 1: its tail has no link"));
}

TEST_F(SimulatorDevice, BuffersMustBeListedOnceAndHandedOver) {
  read.push_back(data.get());
  EXPECT_THAT(running(), fails_with("listed twice"));
  written.clear();
  EXPECT_THAT(running(), fails_with("does not list as written"));
  const auto fresh = device->allocate(16, kWhole);
  written = {fresh.get()};
  read.pop_back();
  EXPECT_THAT(running(), fails_with("not handed to the device"));
}

TEST_F(SimulatorDevice, AllocatesDownwardWithGapsAndReusesThem) {
  const uint32_t top = commands->address();
  EXPECT_GT(top, 0xffff0000);
  EXPECT_LT(data->address() + 4096, top);
  commands.reset();
  EXPECT_EQ(device->allocate(100, kWhole)->address(), top);
  EXPECT_THAT([&] { device->allocate(UINT32_MAX, kWhole); }, fails_with("no room"));
}

TEST(SimulatorChain, H15ForbidsPrefetchWithTheLut) {
  const auto chain = [](bool uses_table, Prefetch prefetch) {
    Chip chip({.strict = true});
    size_t words = 0;
    for (const uint32_t i : {0, 1, 2}) {
      Program task = copy_task();
      with_lut(task, [&](int) { return i; });
      if (!uses_table) task.set(dpu::EW_CFG::kOffset, 0x383);
      words = task.words().size();
      chip.put(kWords + 0x4000 * i, task.words(kWords + 0x4000 * (i + 1), words));
    }
    chip.simulator->run_chain(kWords, words / 2 - 1, 3, prefetch);
    return chip.get<int8_t>(kOutput, 1);
  };
  EXPECT_THAT(chain(true, Prefetch::kOff), ElementsAre(2));
  EXPECT_THAT([&] { chain(true, Prefetch::kOn); }, fails_with("task 0: erratum H15:"));
  EXPECT_THAT([&] { chain(false, Prefetch::kOn); }, fails_with("task 0: erratum H15:"));
}

TEST(SimulatorJobFolder, SurvivesWritingAndCountsDifferences) {
  const auto words = copy_task(1).set(dpu::OUT_CVT_OFFSET::kOffset, 3).words();
  JobFolder job{.buffers = {{kWords, 4096, bytes_of_words(words)},
                            {kInput, 16, {std::byte{0}, std::byte{1}, std::byte{5}, std::byte{9}}},
                            {kOutput, 16}},
                .tasks = {{kWords, static_cast<uint32_t>(words.size())}},
                .output_address = kOutput,
                .output_size = 16,
                .expected = std::vector(16, std::byte{3}),
                .mask = std::vector(16, std::byte{1}),
                .tolerance = 1,
                .layer = "a copy"};
  job.mask[3] = std::byte{0};
  const test::TemporaryFolder folder;
  write_job_folder(folder.path("job"), job);
  const JobFolder read = rockchip::read_job_folder(folder.path("job"));
  EXPECT_EQ(read.layer, job.layer);
  EXPECT_THAT(compare_output(read, run_job(chip(), read).output), testing::FieldsAre(15, 1, 2, 5));
}

TEST(SimulatorDisassembler, NamesFieldsAndFoldsTables) {
  const auto entry = [](int value) {
    return npu::command_word(dpu::LUT_ACCESS_DATA::kOffset, value);
  };
  const std::vector<uint64_t> words{0x0201'0140'0007'1020, entry(-2), entry(0), entry(9), 0xbad,
                                    npu::start_word(0x1d)};
  EXPECT_EQ(register_table().disassemble(words),
            "    0  0201014000071020  CNA DATA_SIZE0 DATAIN_HEIGHT=7 DATAIN_WIDTH=320\n"
            "    1  1001fffffffe4104  DPU LUT_ACCESS_DATA 3 entries, from -2 to 9\n"
            "    4  0000000000000bad  unknown\n"
            "    5  00810000001d0008  start blocks 0x1d\n");
}

}  // namespace
}  // namespace knap::rk3588::sim::fixture
