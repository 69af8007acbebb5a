// A thread that does one job at a time, and a descriptor that says when it is done.
#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

namespace knap {

class Background {
 public:
  Background();
  // Finishes the job first.
  ~Background();
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  int descriptor() const { return descriptor_; }
  // Each start() is followed by one wait(), which throws what the job threw.
  void start(std::function<void()> job);
  void wait();

 private:
  void work();

  int descriptor_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::function<void()> job_;  // until it is done
  std::exception_ptr failure_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace knap
