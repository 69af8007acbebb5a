// The system calls that the drivers make, so that tests can stand in for the kernel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace knap::npu {

class System {
 public:
  virtual ~System() = default;
  // These two give nothing for a path that cannot be read.
  virtual std::vector<std::string> names_in(const std::string& folder) = 0;
  virtual std::string read_text(const std::string& path) = 0;
  // These two fail with minus the error number.
  virtual int open(const std::string& path) = 0;
  virtual int ioctl(int fd, uint32_t request, void* argument) = 0;
  virtual void close(int fd) = 0;
  // Waits until no other open file of the node, in any process, holds the lock.
  virtual void lock(int fd) = 0;
  virtual void unlock(int fd) = 0;
  // The parts of the file at these offsets, one after another, shared and writable. Null on
  // failure.
  virtual std::byte* map(int fd, std::span<const uint64_t> offsets, size_t part_bytes) = 0;
  virtual void unmap(std::span<std::byte> bytes) = 0;
  virtual int64_t monotonic_nanoseconds() = 0;
  // These two take a time of that clock.
  virtual void sleep_until(int64_t nanoseconds) = 0;
  virtual void delay_exit_until(int64_t nanoseconds) = 0;
};

System& linux_system();

}  // namespace knap::npu
