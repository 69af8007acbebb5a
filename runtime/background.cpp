#include "runtime/background.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "runtime/core/error.h"

namespace knap {

Background::Background() : descriptor_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (descriptor_ < 0)
    fail(KNAP_ERROR_MEMORY, "there is no descriptor to wait on (", std::strerror(errno),
         "); close some files");
}

Background::~Background() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
  close(descriptor_);
}

void Background::start(std::function<void()> job) {
  if (!thread_.joinable()) thread_ = std::thread([this] { work(); });
  const std::lock_guard lock(mutex_);
  job_ = std::move(job);
  changed_.notify_all();
}

void Background::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return !job_; });
  eventfd_t count = 0;
  eventfd_read(descriptor_, &count);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Background::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return job_ || stopping_; });
    if (!job_) return;
    lock.unlock();
    try {
      job_();
    } catch (...) {
      failure_ = std::current_exception();
    }
    lock.lock();
    job_ = nullptr;
    eventfd_write(descriptor_, 1);
    changed_.notify_all();
  }
}

}  // namespace knap
