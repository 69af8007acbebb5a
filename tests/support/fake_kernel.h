// In-process stand-ins for the two kernel drivers. They share no structure with the runtime: each
// reads its requests by byte offset. Misuse fails the running test.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "runtime/npu/drivers/system.h"
#include "runtime/npu/placement.h"
#include "targets/registry.h"

namespace knap::test {

enum class Fault {
  kNone,
  kTimeOut,      // stops after its first task, which it gets wrong
  kWrongOutput,  // ends, but gets one task wrong
  kSignal,       // SIGUSR1 arrives while it runs
  kReset,        // rknpu only: another process's time-out cuts it short after a wrong first task
  kDropped,      // rocket only: accepted and never run
  kNeverEnds,    // rocket only
};

class FakeKernel : public npu::System {
 public:
  ~FakeKernel() override;

  // Set by tests. Jobs, allocations and mappings count from 0.
  std::function<Fault(int job, size_t tasks)> fault = [](int, size_t) { return Fault::kNone; };
  // For a job that `fault` spares: by each register write in it, until one gives a fault.
  std::function<Fault(uint16_t offset, uint32_t value)> fault_at_write;
  int failing_allocation = -1;
  int failing_mapping = -1;
  int failing_sync = -1;
  // rocket only: the addresses left out after each buffer.
  uint32_t address_gap = 0;
  bool permitted = true;
  bool leaks_expected = false;
  std::string chip = "rk3588";
  bool shows_device_tree = true, shows_sysfs = true;
  std::string release = "6.1.0";
  uint32_t rknpu_version = 908;
  // rocket only: the patches for other chips. The module is the RK3568's that takes the LUT.
  int rocket_minor_version = 0;
  bool is_lut_module = false;
  // For policy(). Fewer than usual, as each is simulated.
  int check_runs = 2;
  // No job starts until this many have been in flight at once.
  size_t jobs_to_gather = 1;

  // Read by tests.
  int jobs = 0;
  int time_outs = 0;
  int prefetching_jobs = 0;
  int chained_jobs = 0;
  int allocations = 0;
  int mappings = 0;
  int64_t synced_bytes = 0, syncs = 0;
  int open_count = 0;
  std::set<int> cores_used;
  int64_t own_heap_calls = 0;
  std::atomic<int64_t> earliest_exit = 0;

  size_t memory_bytes() const;
  size_t files_and_buffers() const { return files_.size() + memory_.size(); }
  npu::Policy policy(bool required, bool check);

  std::vector<std::string> names_in(const std::string& folder) override;
  std::string read_text(const std::string& path) override;
  int open(const std::string& path) override;
  int ioctl(int fd, uint32_t request, void* argument) override;
  void close(int fd) override;
  void lock(int fd) override;
  void unlock(int fd) override;
  std::byte* map(int fd, std::span<const uint64_t> offsets, size_t part_bytes) override;
  void unmap(std::span<std::byte> bytes) override;
  int64_t monotonic_nanoseconds() override { return now_; }
  void sleep_until(int64_t nanoseconds) override;
  void delay_exit_until(int64_t nanoseconds) override { earliest_exit = nanoseconds; }

 protected:
  using Lock = std::unique_lock<std::mutex>;

  // The CPU and the NPU each see a copy, and only a sync carries bytes across.
  struct Memory {
    int file;
    uint32_t handle;
    uint32_t address;
    uint32_t flags;
    int map_file;
    uint64_t map_offset;
    // Buffers that are mapped side by side share their block.
    std::shared_ptr<std::vector<std::byte>> block;
    std::span<std::byte> cpu, device;
    std::span<std::byte> whole;  // all of the block that the NPU sees, on its first buffer
    bool mapped = false;

    // The NPU may read on for a page, so what it needs has to end that much earlier.
    std::span<std::byte> usable() {
      return whole.empty() ? whole : whole.first(whole.size() - 4096);
    }
  };

  FakeKernel(std::string node, std::string driver)
      : node_(std::move(node)), driver_(std::move(driver)) {}

  virtual int driver_request(Lock& lock, int fd, uint32_t request, void* argument) = 0;
  virtual bool is_busy(int /*fd*/) const { return false; }
  virtual void forget_file(int /*fd*/) {}

  template <class T>
  static T get(const void* base, size_t offset) {
    T value;
    std::memcpy(&value, static_cast<const char*>(base) + offset, sizeof value);
    return value;
  }
  template <class T>
  static void put(void* base, size_t offset, T value) {
    std::memcpy(static_cast<char*>(base) + offset, &value, sizeof value);
  }
  // Fails the test, and gives -EINVAL.
  static int misuse(const std::string& what);

  const rockchip::Chip& silicon() const { return *targets::find_chip(chip); }
  bool is_rk3568() const { return chip == "rk3568" || chip == "rk3566"; }
  // REGISTER_AMOUNTS, as the kernel writes it.
  uint32_t amount_of(const npu::Task& task) const {
    return is_rk3568() ? task.words - 1 : (task.words + 1) / 2 - 1;
  }
  bool holds_lock(int fd) const { return lock_holder_ == fd; }

  int new_file(const std::string& driver);
  // Null if this allocation is to fail.
  Memory* new_memory(int fd, uint32_t address, size_t bytes);
  Memory* find_memory(const std::function<bool(const Memory&)>& wanted);
  // False if this one is to fail.
  bool count_sync(size_t bytes);
  void free_memory(const Memory& memory);

  int take_core(int core);
  int take_least_busy_core();
  void await_other_jobs(Lock& lock);
  void release_core(int core) { --core_jobs_.at(core); }
  // Counts the job.
  Fault fault_of(const rockchip::SimMemory& memory, std::span<const npu::Task> tasks);
  // Overwrites the first bytes that the task wrote.
  void spoil_output(const rockchip::SimMemory& memory, const npu::Task& task) const;

  std::list<Memory> memory_;

 private:
  int answer(Lock& lock, int fd, uint32_t request, void* argument);
  std::string platform_driver() const;
  static void join(std::span<Memory* const> parts, size_t part_bytes);

  std::string node_, driver_;
  std::atomic<int64_t> now_ = 777'000'000'000'000;
  std::mutex mutex_;
  std::condition_variable gathered_;
  size_t most_in_flight_ = 0;
  std::array<int, 3> core_jobs_{};
  std::map<int, std::string> files_;  // each one's DRM name
  int next_file_ = 100;
  int lock_holder_ = -1;
};

enum class Driver { kRocket, kRknpu, kRknpuWithoutDrm, kOldRknpuWithoutDrm };

std::unique_ptr<FakeKernel> make_fake_rocket();
std::unique_ptr<FakeKernel> make_fake_rknpu(bool drm, bool old);
std::unique_ptr<FakeKernel> make_fake_kernel(Driver driver);
// The vendor's, then each `rocket` that can run the chip.
std::vector<std::unique_ptr<FakeKernel>> usable_kernels(const std::string& chip);

}  // namespace knap::test
