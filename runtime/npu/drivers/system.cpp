#include "runtime/npu/drivers/system.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <memory>

#include "support/descriptor.h"

namespace knap::npu {
namespace {

constexpr int64_t kNanosecondsInSecond = 1'000'000'000;

int or_error(int result) { return result < 0 ? -errno : result; }

class Linux final : public System {
 public:
  std::vector<std::string> names_in(const std::string& folder) override {
    std::vector<std::string> names;
    const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
    if (!listing) return names;
    while (const dirent* entry = readdir(listing.get())) names.emplace_back(entry->d_name);
    return names;
  }

  std::string read_text(const std::string& path) override {
    constexpr size_t kLongest = 4096;
    std::string text(kLongest, '\0');
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    const ssize_t length = file ? read(file.get(), text.data(), text.size()) : 0;
    text.resize(length < 0 ? 0 : length);
    return text;
  }

  int open(const std::string& path) override {
    return or_error(::open(path.c_str(), O_RDWR | O_CLOEXEC));
  }
  int ioctl(int fd, uint32_t request, void* argument) override {
    return or_error(::ioctl(fd, request, argument));
  }
  void close(int fd) override { ::close(fd); }
  void lock(int fd) override {
    while (flock(fd, LOCK_EX) < 0 && errno == EINTR) continue;
  }
  void unlock(int fd) override { flock(fd, LOCK_UN); }

  std::byte* map(int fd, std::span<const uint64_t> offsets, size_t part_bytes) override {
    const size_t bytes = offsets.size() * part_bytes;
    void* room = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) return nullptr;
    auto* const memory = static_cast<std::byte*>(room);
    for (size_t part = 0; part < offsets.size(); ++part) {
      if (mmap(memory + part * part_bytes, part_bytes, PROT_READ | PROT_WRITE,
               MAP_SHARED | MAP_FIXED, fd, static_cast<off_t>(offsets[part])) != MAP_FAILED)
        continue;
      unmap({memory, bytes});
      return nullptr;
    }
    return memory;
  }
  void unmap(std::span<std::byte> bytes) override { munmap(bytes.data(), bytes.size()); }

  int64_t monotonic_nanoseconds() override {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return int64_t{now.tv_sec} * kNanosecondsInSecond + now.tv_nsec;
  }

  void sleep_until(int64_t nanoseconds) override {
    const timespec time{static_cast<time_t>(nanoseconds / kNanosecondsInSecond),
                        static_cast<int32_t>(nanoseconds % kNanosecondsInSecond)};
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &time, nullptr) == EINTR) continue;
  }

  void delay_exit_until(int64_t nanoseconds) override {
    static std::atomic<int64_t> earliest_exit{0};
    if (earliest_exit.exchange(nanoseconds) == 0)
      std::atexit([] { linux_system().sleep_until(earliest_exit); });
  }
};

}  // namespace

System& linux_system() {
  // Never destroyed, as an instance in a global variable may need it last of all.
  static auto* const kSystem = new Linux;
  return *kSystem;
}

}  // namespace knap::npu
