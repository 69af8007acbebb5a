// Lets a long run finish its files when the user stops it.
#pragma once

#include <atomic>
#include <csignal>

namespace yolov5 {

// The signal that asked us to stop, or 0.
inline std::atomic<int> interruption = 0;

inline void catch_interruptions() {
  const auto note = [](int signal) { interruption = signal; };
  std::signal(SIGINT, note);
  std::signal(SIGTERM, note);
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // under nohup
}

// Dying of the signal tells a shell that the work is not done, and stops its loop.
inline void pass_on_interruption() {
  if (interruption == 0) return;
  std::signal(interruption, SIG_DFL);
  std::raise(interruption);
}

}  // namespace yolov5
