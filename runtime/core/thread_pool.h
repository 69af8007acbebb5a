#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "runtime/core/function_ref.h"

namespace knap {

// The number of cores that this process may run on.
int default_thread_count();

// Shares numbered items between the calling thread, which is worker 0, and its helpers.
// Each worker starts on its own stretch, so that successive layers find their data in that core's
// cache, and then takes from the others', so that a slow core holds nobody up.
class ThreadPool {
 public:
  using Body = FunctionRef<void(int64_t item, int worker)>;

  explicit ThreadPool(int threads);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(stretches_.size()); }
  // Returns when all items are done. Rethrows an exception from `body`.
  void run(int64_t items, Body body);

 private:
  struct alignas(64) Stretch {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void serve(int worker);
  uint32_t await_job(uint32_t finished);
  void work(int worker);
  void stop();

  std::vector<Stretch> stretches_;
  const Body* body_ = nullptr;
  // Odd while a job is open. A helper counts itself in `busy_` before it looks, so the caller
  // never waits for one that is asleep.
  alignas(64) std::atomic<uint32_t> job_{0};
  alignas(64) std::atomic<int> busy_{0};
  alignas(64) std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
  std::exception_ptr failure_;
  std::vector<std::thread> helpers_;
};

}  // namespace knap
