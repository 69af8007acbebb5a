// The waits that the real system makes for the drivers.
#include <gtest/gtest.h>

#include "runtime/npu/drivers/system.h"

namespace knap::test {
namespace {

constexpr int64_t kShortWait = 30'000'000;

TEST(NpuSystem, SleepsUntilTheTime) {
  npu::System& system = npu::linux_system();
  const int64_t time = system.monotonic_nanoseconds() + kShortWait;
  system.sleep_until(time);
  EXPECT_GE(system.monotonic_nanoseconds(), time);
}

TEST(NpuSystem, DelaysTheExitUntilTheLastTimeGiven) {
  static int64_t time = 0;
  const auto in_child = [] {
    // Handlers run last to first.
    std::atexit([] { std::_Exit(npu::linux_system().monotonic_nanoseconds() >= time ? 0 : 1); });
    npu::System& system = npu::linux_system();
    system.delay_exit_until(1);
    system.delay_exit_until(time = system.monotonic_nanoseconds() + kShortWait);
    std::exit(2);
  };
  EXPECT_EXIT(in_child(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace knap::test
