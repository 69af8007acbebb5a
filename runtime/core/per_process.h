#pragma once

#include <unistd.h>

#include <atomic>
#include <memory>

namespace knap {

// The process's one T, which `make` gives at first use. A child process gets a new one, and leaves
// its parent's untouched, as a thread that did not come along may hold a lock in it.
template <class T, class Make>
T& per_process(const Make& make) {
  struct Owned {
    pid_t process;
    T value;
  };
  static std::atomic<Owned*> current{nullptr};
  Owned* seen = current;
  if (seen != nullptr && seen->process == getpid()) return seen->value;
  std::unique_ptr<Owned> fresh(new Owned{getpid(), make()});
  return current.compare_exchange_strong(seen, fresh.get()) ? fresh.release()->value : seen->value;
}

}  // namespace knap
