// Overlaps the capture, inference and delivery of frames, and keeps them in order.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

namespace yolov5 {

template <typename Frame>
struct Stages {
  std::function<std::optional<Frame>()> capture;   // on one thread; gives nothing at the end
  std::function<void(Frame&, size_t lane)> infer;  // on one thread for each lane
  std::function<void(Frame&)> deliver;             // on the caller's thread, in order
  size_t lanes = 1;
  // A live source is never kept waiting: a new frame replaces one that no lane has taken.
  bool live = false;
};

template <typename Frame>
class Pipeline {
 public:
  // Returns when every frame is delivered. If a stage throws, the frames before that one are still
  // delivered, and the exception comes out here once all threads have ended.
  static void run(const Stages<Frame>& stages) {
    Pipeline pipeline(stages);
    pipeline.threads_.emplace_back([&] { pipeline.capture_all(); });
    for (size_t lane = 0; lane < stages.lanes; ++lane)
      pipeline.threads_.emplace_back([&, lane] { pipeline.infer_all(lane); });
    pipeline.deliver_all();
  }

 private:
  struct Job {
    Frame frame;
    bool done = false;
    std::exception_ptr failure;
  };

  // One job more than lanes keeps them busy during a delivery. Further ones even out the lanes'
  // times, but add delay.
  explicit Pipeline(const Stages<Frame>& stages)
      : stages_(stages), max_jobs_(stages.live ? stages.lanes + 1 : 2 * stages.lanes) {}

  ~Pipeline() {
    change([&] { stopping_ = true; });
    for (std::thread& thread : threads_) thread.join();
  }

  void change(const auto& edit) {
    const std::lock_guard lock(mutex_);
    edit();
    changed_.notify_all();
  }

  // Edits once the state is ready. False, without the edit, if the pipeline is stopping.
  bool change_when(const auto& ready, const auto& edit) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return stopping_ || ready(); });
    if (stopping_) return false;
    edit();
    changed_.notify_all();
    return true;
  }

  void capture_all() {
    try {
      while (std::optional<Frame> frame = stages_.capture()) {
        const auto has_room = [&] { return stages_.live || !waiting_; };
        if (!change_when(has_room, [&] { waiting_ = std::move(frame); })) break;
      }
    } catch (...) {
      change([&] { capture_failure_ = std::current_exception(); });
    }
    change([&] { captured_all_ = true; });
  }

  void infer_all(size_t lane) {
    Job* job = nullptr;  // a deque's elements stay in place
    const auto can_start = [&] { return waiting_ && jobs_.size() < max_jobs_; };
    const auto start = [&] {
      job = &jobs_.emplace_back(Job{std::move(*waiting_)});
      waiting_.reset();
    };
    try {
      while (change_when(can_start, start)) {
        try {
          stages_.infer(job->frame, lane);
        } catch (...) {
          job->failure = std::current_exception();
        }
        change([&] { job->done = true; });
      }
    } catch (...) {  // no memory for a job
      change([&] { lane_failure_ = std::current_exception(); });
    }
  }

  void deliver_all() {
    while (Job* job = await_oldest()) {
      if (job->failure) std::rethrow_exception(job->failure);
      stages_.deliver(job->frame);
      change([&] { jobs_.pop_front(); });
    }
  }

  // Null after the last.
  Job* await_oldest() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] {
      return jobs_.empty() ? lane_failure_ || (captured_all_ && !waiting_) : jobs_.front().done;
    });
    if (!jobs_.empty()) return &jobs_.front();
    if (lane_failure_) std::rethrow_exception(lane_failure_);
    if (capture_failure_) std::rethrow_exception(capture_failure_);
    return nullptr;
  }

  const Stages<Frame>& stages_;
  const size_t max_jobs_;
  std::vector<std::thread> threads_;
  std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  std::optional<Frame> waiting_;
  std::deque<Job> jobs_;  // taken by a lane and not yet delivered, oldest first
  std::exception_ptr capture_failure_, lane_failure_;
  bool captured_all_ = false, stopping_ = false;
};

}  // namespace yolov5
