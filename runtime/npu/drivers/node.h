// An open device file, and what both drivers do with one.
#pragma once

#include <string>
#include <utility>

#include "runtime/npu/drivers/system.h"

namespace knap::npu {

enum Direction : uint32_t { kToKernel = 1, kBothWays = 3 };
inline constexpr char kDrmRequests = 'd';
inline constexpr uint32_t kFirstDrmDriverRequest = 0x40;

constexpr uint32_t request_number(Direction direction, char family, uint32_t index, size_t bytes) {
  return direction << 30 | static_cast<uint32_t>(bytes) << 16 | family << 8 | index;
}

class Node {
 public:
  // Owns `fd`.
  Node(System& system, int fd) : system_(system), fd_(fd) {}
  Node(Node&& other) noexcept : system_(other.system_), fd_(std::exchange(other.fd_, -1)) {}
  Node& operator=(Node&&) = delete;
  ~Node() {
    if (fd_ >= 0) system_.close(fd_);
  }

  System& system() const { return system_; }
  int fd() const { return fd_; }
  // Leaves the file open for good.
  void abandon() { fd_ = -1; }

  // Asks again when a signal interrupts it. Below 0 it is minus the error number.
  int request(uint32_t number, void* argument) const;
  struct Driver {
    std::string name;  // empty if this is no DRM node
    std::pair<int, int> version;
  };
  Driver drm_driver() const;
  // Throws on failure.
  std::span<std::byte> map(std::span<const uint64_t> offsets, size_t part_bytes) const;

 private:
  System& system_;
  int fd_;
};

// Throws if a request's result is below 0. `action` goes after "could not".
void check_request(int result, const char* action);

size_t page_bytes();
// The size of a new buffer: whole pages, and a spare one, as the NPU may read past the end.
size_t with_spare_room(size_t bytes);
// Registers hold 32 bits. Throws for a buffer that lies beyond them.
uint32_t register_address(uint64_t address, size_t bytes);

}  // namespace knap::npu
