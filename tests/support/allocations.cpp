#include "tests/support/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace {
std::atomic<int64_t> allocations{0};
}  // namespace

int64_t knap::test::allocation_count() { return allocations; }

// The linker's --wrap sets these symbol names.
void* real_calloc(size_t count, size_t size) asm("__real_calloc");
void* counted_calloc(size_t count, size_t size) asm("__wrap_calloc");

void* counted_calloc(size_t count, size_t size) {
  ++allocations;
  return real_calloc(count, size);
}

void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++allocations;
  return std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(size_t bytes) {
  void* block = operator new(bytes, std::nothrow);
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t /*bytes*/) noexcept { std::free(block); }
