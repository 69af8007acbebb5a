#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace knap {

inline constexpr int64_t kAlignment = 64;

// Zeroed memory that starts on a cache line.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(int64_t bytes) : size_(bytes) {
    if (bytes < 0 || bytes > PTRDIFF_MAX - kAlignment) throw std::bad_alloc();
    // calloc leaves fresh pages untouched, so unused memory costs nothing.
    block_.reset(std::calloc(bytes + kAlignment, 1));
    if (!block_) throw std::bad_alloc();
#if defined(__SANITIZE_ADDRESS__)
    // The room for aligning would hide small overruns.
    ASAN_POISON_MEMORY_REGION(block_.get(), bytes + kAlignment);
    ASAN_UNPOISON_MEMORY_REGION(data(), bytes);
#endif
  }

  std::byte* data() const {
    const auto misalignment = reinterpret_cast<uintptr_t>(block_.get()) % kAlignment;
    return static_cast<std::byte*>(block_.get()) + (kAlignment - misalignment) % kAlignment;
  }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data());
  }
  int64_t size() const { return size_; }
  std::span<const std::byte> bytes() const { return {data(), static_cast<size_t>(size_)}; }

 private:
  struct Free {
    void operator()(void* block) const { std::free(block); }
  };
  std::unique_ptr<void, Free> block_;
  int64_t size_ = 0;
};

}  // namespace knap
