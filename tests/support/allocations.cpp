#include "tests/support/allocations.h"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace knap::test {
namespace {

std::atomic<int64_t> allocations{0};
std::atomic<int64_t> live{0};
thread_local FailingAllocation* failing = nullptr;

bool may_allocate() {
  ++allocations;
  return failing == nullptr || !failing->strikes();
}

void* allocate(size_t bytes, size_t alignment = alignof(std::max_align_t)) {
  void* block = nullptr;
  if (!may_allocate() || posix_memalign(&block, alignment, bytes == 0 ? 1 : bytes) != 0)
    return nullptr;
  ++live;
  return block;
}

void* or_throw(void* block) { return block != nullptr ? block : throw std::bad_alloc(); }

void release(void* block) {
  if (block != nullptr) --live;
  std::free(block);
}

}  // namespace

int64_t allocation_count() { return allocations; }
int64_t live_allocations() { return live; }

FailingAllocation::FailingAllocation(int64_t index, bool for_good)
    : index_(index), for_good_(for_good), outer_(std::exchange(failing, this)) {}

FailingAllocation::~FailingAllocation() { failing = outer_; }

}  // namespace knap::test

using namespace knap::test;

// The linker's --wrap sets these symbol names.
void* real_calloc(size_t count, size_t size) asm("__real_calloc");
void* counted_calloc(size_t count, size_t size) asm("__wrap_calloc");

void* counted_calloc(size_t count, size_t size) {
  return may_allocate() ? real_calloc(count, size) : nullptr;
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocate(bytes); }
void* operator new(size_t bytes) { return or_throw(allocate(bytes)); }
void* operator new(size_t bytes, std::align_val_t alignment) {
  return or_throw(allocate(bytes, static_cast<size_t>(alignment)));
}

void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete(void* block, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  release(block);
}
