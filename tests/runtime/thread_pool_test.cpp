#include "runtime/core/thread_pool.h"

#include "tests/support/checks.h"

namespace knap::test {
namespace {

TEST(ThreadPool, RunsEachItemOnceAndEachWorkerAlone) {
  for (const int threads : {1, 2, 5}) {
    ThreadPool pool(threads);
    ASSERT_EQ(pool.size(), threads);
    std::vector<std::atomic<int>> active(threads);
    for (int items = 0; items < 300; ++items) {
      std::vector<std::atomic<int>> visits(items);
      pool.run(items, [&](int64_t item, int worker) {
        EXPECT_EQ(++active.at(worker), 1);
        ++visits.at(item);
        --active.at(worker);
      });
      for (const std::atomic<int>& count : visits) ASSERT_EQ(count, 1);
    }
  }
}

// Hangs unless the other workers take over the stretch of the one that is held up.
TEST(ThreadPool, AStalledWorkerHoldsUpNoOtherItem) {
  constexpr int kItems = 30;
  ThreadPool pool(3);
  std::atomic<int> started = 0;
  std::atomic<int> done = 0;
  pool.run(kItems, [&](int64_t, int) {
    const bool stalls = started++ == 0;
    while (stalls && done < kItems - 1) std::this_thread::yield();
    ++done;
  });
  EXPECT_EQ(done, kItems);
}

TEST(ThreadPool, RethrowsAndStaysUsable) {
  ThreadPool pool(3);
  for (int bad = 0; bad < 20; ++bad) {
    const auto failing = [&](int64_t item, int) { require(item != bad, "item ", item); };
    EXPECT_THAT([&] { pool.run(20, failing); }, fails_with(join_text("item ", bad)));
    std::atomic<int64_t> sum = 0;
    pool.run(20, [&](int64_t item, int) { sum += item; });
    EXPECT_EQ(sum, 190);
  }
}

}  // namespace
}  // namespace knap::test
