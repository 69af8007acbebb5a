#pragma once

#include <cstdint>

namespace knap::test {

// Calls so far, on any thread, of operator new and of calloc, which Buffer uses.
int64_t allocation_count();
// Blocks from operator new that have not been deleted.
int64_t live_allocations();

// While it lives, this thread's allocation with that index fails, and if `for_good` all later
// ones. A default one lets all succeed.
class FailingAllocation {
 public:
  explicit FailingAllocation(int64_t index = -1, bool for_good = false);
  ~FailingAllocation();
  FailingAllocation(const FailingAllocation&) = delete;
  FailingAllocation& operator=(const FailingAllocation&) = delete;

  bool has_struck() const { return index_ >= 0 && seen_ > index_; }
  // Counts one allocation.
  bool strikes() { return index_ >= 0 && (for_good_ ? seen_++ >= index_ : seen_++ == index_); }

 private:
  int64_t index_, seen_ = 0;
  bool for_good_;
  FailingAllocation* outer_;
};

}  // namespace knap::test
