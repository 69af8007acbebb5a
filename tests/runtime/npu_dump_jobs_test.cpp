#include <gmock/gmock.h>

#include "targets/rockchip/chips/rk3588/chip.h"
#include "tests/support/npu_model.h"
#include "tests/support/temporary_folder.h"
#include "tools/run/dump_jobs.h"

namespace knap::test {
namespace {

TEST(NpuDumpJobs, EachLayerReplaysToItsTwinsBytes) {
  for (const auto& [type, layers] : {std::pair{Type::I8, 8U}, std::pair{Type::F16, 3U}}) {
    NpuModel model(type);
    for (const auto& step : model.plan.steps) step->name = "../same/name";
    const std::vector<io::Array> inputs = io::arrays_for(model.plan.inputs);
    // As halves, these bytes are all finite and below 1.
    std::ranges::copy(Random(1).integers<int8_t>(inputs[0].type.bytes(), 0, 59),
                      inputs[0].data.as<int8_t>());
    const TemporaryFolder folder;
    tools::dump_jobs(model.load(), 1, inputs, folder.path("jobs"));

    size_t replayed = 0;
    for (const auto& entry : std::filesystem::directory_iterator(folder.path("jobs"))) {
      const rockchip::JobFolder job = rockchip::read_job_folder(entry.path());
      const rockchip::Comparison result =
          rockchip::compare_output(job, rockchip::run_job(rk3588::chip(), job).output);
      EXPECT_EQ(result.different, 0U) << entry.path();
      EXPECT_EQ(result.compared, inputs[0].type.shape.count()) << "padding is masked, and no more";
      EXPECT_GT(rockchip::compare_output(job, std::vector<std::byte>(job.output_size)).different,
                0U);
      ++replayed;
    }
    EXPECT_EQ(replayed, layers);
  }
}

}  // namespace
}  // namespace knap::test
