// Frame rates. Times are in seconds.
#pragma once

#include <chrono>
#include <cmath>
#include <deque>

namespace yolov5 {

inline double steady_seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

class FpsMeter {
 public:
  explicit FpsMeter(double start) : start_(start), times_{start} {}

  void count_frame(double now) {
    ++frames_;
    times_.push_back(now);
    while (times_[1] <= now - kWindow) times_.pop_front();
  }

  size_t frames() const { return frames_; }
  double recent() const { return rate(times_.size() - 1, times_.front()); }
  double overall() const { return rate(frames_, start_); }

 private:
  static constexpr double kWindow = 1;

  double rate(size_t frames, double since) const {
    return times_.back() > since ? frames / (times_.back() - since) : 0;
  }

  double start_;
  std::deque<double> times_;  // of the frames in the window, and of the one before
  size_t frames_ = 0;
};

// A recording plays at its true speed if the frame after dropped ones fills their places too.
class GapFiller {
 public:
  explicit GapFiller(double frame_rate) : frame_rate_(frame_rate) {}

  // Calls `write` at least once for a frame taken at `time`. Copies get no more time than has gone
  // by since the last call, or a slow encoder would cause ever more drops.
  void write_frame(double time, const auto& write, const auto& clock) {
    const double now = clock();
    const double deadline = written_ == 0 ? now : now + (now - idle_since_);
    do {
      write();
      ++written_;
      idle_since_ = clock();
    } while (written_ <= std::round(time * frame_rate_) && idle_since_ < deadline);
  }

 private:
  double frame_rate_;
  double idle_since_ = 0;
  size_t written_ = 0;
};

}  // namespace yolov5
