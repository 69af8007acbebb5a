// The choice of cores, on made-up sysfs folders.
#include "runtime/core/big_cores.h"

#include <gmock/gmock.h>

#include <thread>

#include "runtime/core/thread_pool.h"
#include "tests/support/temporary_folder.h"

namespace knap::test {
namespace {

using testing::ElementsAre;

class BigCores : public testing::Test {
 protected:
  void describe(const std::string& file, const std::vector<int>& values) const {
    for (size_t core = 0; core < values.size(); ++core)
      folder_.write("cpu" + std::to_string(core) + "/" + file, std::to_string(values[core]) + "\n");
  }
  void capacities(const std::vector<int>& values) const { describe("cpu_capacity", values); }
  void clocks(const std::vector<int>& values) const {
    describe("cpufreq/cpuinfo_max_freq", values);
  }
  std::vector<int> among(const std::vector<int>& cores) const {
    return big_cores(cores, folder_.path());
  }

 private:
  TemporaryFolder folder_;
};

TEST_F(BigCores, KeepsBothBigClustersThoughTheyDiffer) {
  capacities({414, 414, 414, 414, 1002, 1002, 1024, 1024});
  EXPECT_THAT(among({0, 1, 2, 3, 4, 5, 6, 7}), ElementsAre(4, 5, 6, 7));
}

TEST_F(BigCores, ChoosesWithinTheAffinityMask) {
  capacities({414, 414, 1024, 1024});
  EXPECT_THAT(among({0, 3}), ElementsAre(3));
  EXPECT_THAT(among({0, 1}), ElementsAre(0, 1));
}

TEST_F(BigCores, GoesByTheClockUnlessEveryCoreHasACapacity) {
  clocks({1416000, 1416000, 1800000, 1800000});
  capacities({1024, 400});
  EXPECT_THAT(among({0, 1, 2, 3}), ElementsAre(2, 3));
  EXPECT_THAT(among({0, 1}), ElementsAre(0));
}

TEST_F(BigCores, TakesAllWhereNothingIsKnown) {
  EXPECT_THAT(among({0, 1, 2}), ElementsAre(0, 1, 2));
  capacities({0, -1, 1024});
  EXPECT_THAT(among({0, 1, 2}), ElementsAre(0, 1, 2));
}

TEST(Affinity, LimitsTheDefaultThreadCount) {
  std::thread([] {
    const int core = allowed_cores().back();
    stay_on({core});
    EXPECT_THAT(allowed_cores(), ElementsAre(core));
    EXPECT_EQ(default_thread_count(), 1);
  }).join();
}

}  // namespace
}  // namespace knap::test
