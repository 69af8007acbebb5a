#include "runtime/core/thread_pool.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "runtime/core/big_cores.h"

namespace knap {
namespace {

// Long enough to bridge the gap between two layers, short enough to cost nothing between frames.
constexpr std::chrono::microseconds kSpinTime{200};
constexpr int kSpinsPerCheck = 64;

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
  asm volatile("yield");
#endif
}

std::vector<int> preferred_cores() { return big_cores(allowed_cores(), "/sys/devices/system/cpu"); }

}  // namespace

int default_thread_count() { return std::max(static_cast<int>(preferred_cores().size()), 1); }

ThreadPool::ThreadPool(int threads) : stretches_(threads) {
  if (threads == 1) return;
  const std::vector<int> cores = preferred_cores();
  try {
    for (int worker = 1; worker < threads; ++worker) {
      // More threads than big cores is a request for the little ones too.
      helpers_.emplace_back([this, worker, cores, threads] {
        if (threads <= std::ssize(cores)) stay_on(cores);
        serve(worker);
      });
    }
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void ThreadPool::run(int64_t items, Body body) {
  if (items <= 1 || helpers_.empty()) {
    for (int64_t item = 0; item < items; ++item) body(item, 0);
    return;
  }
  for (int worker = 0; worker < size(); ++worker) {
    stretches_[worker].next.store(items * worker / size(), std::memory_order_relaxed);
    stretches_[worker].end = items * (worker + 1) / size();
  }
  body_ = &body;
  ++job_;
  if (sleepers_ > 0) {
    const std::lock_guard lock(mutex_);
    wake_.notify_all();
  }
  work(0);
  ++job_;
  for (int spins = 1; busy_ > 0; ++spins) {
    relax();
    if (spins % kSpinsPerCheck == 0) std::this_thread::yield();
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(int worker) {
  uint32_t job = 0;
  while (true) {
    job = await_job(job);
    if (stopping_) return;
    ++busy_;
    if (job_ == job) work(worker);
    --busy_;
  }
}

uint32_t ThreadPool::await_job(uint32_t finished) {
  uint32_t job = 0;
  const auto ready = [&] {
    job = job_;
    return (job % 2 == 1 && job != finished) || stopping_;
  };
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  for (int spins = 1; !ready(); ++spins) {
    relax();
    if (spins % kSpinsPerCheck != 0) continue;
    // Where cores are short, the thread with the work may be waiting for this one's.
    std::this_thread::yield();
    if (std::chrono::steady_clock::now() < deadline) continue;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    wake_.wait(lock, ready);
    --sleepers_;
    break;
  }
  return job;
}

void ThreadPool::work(int worker) {
  try {
    for (int turn = 0; turn < size(); ++turn) {
      Stretch& stretch = stretches_[(worker + turn) % size()];
      int64_t item = 0;
      while ((item = stretch.next.fetch_add(1, std::memory_order_relaxed)) < stretch.end) {
        (*body_)(item, worker);
      }
    }
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
  }
}

}  // namespace knap
