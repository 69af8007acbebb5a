#include "tests/support/fake_kernel.h"

#include <gtest/gtest.h>

#include <cerrno>
#include <csignal>
#include <numeric>

#include "runtime/npu/drivers/drivers.h"
#include "tests/support/allocations.h"

namespace knap::test {
namespace {

// Its structure has three 32-bit numbers, then a length and a pointer for each of three texts.
constexpr size_t kWord = sizeof(void*);
constexpr uint32_t kDrmVersion = kWord == 8 ? 0xc0406400 : 0xc0246400;
constexpr size_t kFirstText = kWord == 8 ? 16 : 12;

// Every board has these beside its NPU.
const std::map<std::string, std::string> other_nodes = {{"/dev/accel/accel0", "other_accel"},
                                                        {"/dev/dri/card0", "rockchip"},
                                                        {"/dev/dri/renderD128", "panthor"}};

}  // namespace

FakeKernel::~FakeKernel() {
  if (leaks_expected) return;
  EXPECT_EQ(memory_.size(), 0U) << "buffers were not freed";
  EXPECT_EQ(files_.size(), 0U) << "files were not closed";
}

npu::Policy FakeKernel::policy(bool required, bool check) {
  return {[this] { return npu::open_device(*this); }, required, check, nullptr, check_runs};
}

int FakeKernel::misuse(const std::string& what) {
  ADD_FAILURE() << "the kernel was given " << what;
  return -EINVAL;
}

std::vector<std::string> FakeKernel::names_in(const std::string& folder) {
  if (folder == platform_driver() && shows_sysfs)
    return {".", "..", "bind", "fdab0000.npu", "uevent"};
  std::vector<std::string> names = {".", "..", "by-path"};
  const auto add = [&](const std::string& path) {
    if (path.substr(0, path.rfind('/')) == folder) names.push_back(path.substr(folder.size() + 1));
  };
  for (const auto& node : other_nodes) add(node.first);
  add(node_);
  return names;
}

std::string FakeKernel::platform_driver() const {
  return join_text("/sys/bus/platform/drivers/", driver_ == "rocket" ? "rocket" : "RKNPU");
}

std::string FakeKernel::read_text(const std::string& path) {
  if (path == "/proc/sys/kernel/osrelease") return release + "\n";
  if (path == "/proc/device-tree/compatible" && shows_device_tree)
    return std::string("vendor,board") + '\0' + "rockchip," + chip + '\0';
  if (!shows_sysfs) return {};
  if (path == "/sys/module/rocket/parameters/rocket_lut_settle_us" && is_lut_module) return "50\n";
  if (path == "/sys/class/accel/accel1/device/uevent") return "MODALIAS=platform:rknn\n";
  if (path != platform_driver() + "/fdab0000.npu/uevent" &&
      path != "/sys/class/drm/renderD129/device/uevent")
    return {};
  return join_text("OF_NAME=npu\nOF_FULLNAME=/npu@fdab0000\nOF_COMPATIBLE_0=rockchip,", chip,
                   driver_ == "rocket" ? "-rknn-core" : "-rknpu", "\nOF_COMPATIBLE_N=1\n");
}

void FakeKernel::sleep_until(int64_t nanoseconds) {
  const Lock lock(mutex_);
  now_ = std::max<int64_t>(now_, nanoseconds);
}

int FakeKernel::new_file(const std::string& driver) {
  files_[next_file_] = driver;
  return next_file_++;
}

int FakeKernel::open(const std::string& path) {
  const FailingAllocation never;
  const Lock lock(mutex_);
  ++open_count;
  if (path == node_) return permitted ? new_file(driver_) : -EACCES;
  return other_nodes.contains(path) ? new_file(other_nodes.at(path)) : misuse("the path " + path);
}

void FakeKernel::close(int fd) {
  const FailingAllocation never;
  const Lock lock(mutex_);
  if (is_busy(fd)) misuse("a file to close under a running job");
  forget_file(fd);
  if (find_memory([&](const Memory& memory) { return memory.map_file == fd; }) != nullptr)
    misuse("a file to close before its buffers");
  if (files_.erase(fd) == 0) misuse("a file to close that is not open");
}

void FakeKernel::lock(int fd) {
  Lock lock(mutex_);
  gathered_.wait(lock, [&] { return lock_holder_ < 0; });
  lock_holder_ = fd;
}

void FakeKernel::unlock(int fd) {
  const Lock lock(mutex_);
  if (std::exchange(lock_holder_, -1) != fd)
    misuse("a lock to release that the file does not hold");
  gathered_.notify_all();
}

int FakeKernel::ioctl(int fd, uint32_t request, void* argument) {
  const FailingAllocation never;
  Lock lock(mutex_);
  const int64_t before = allocation_count();
  int result = 0;
  try {
    result = answer(lock, fd, request, argument);
  } catch (const Error& error) {
    result = misuse(join_text("a job that the simulator refuses: ", error.what()));
  }
  own_heap_calls += allocation_count() - before;
  return result;
}

int FakeKernel::answer(Lock& lock, int fd, uint32_t request, void* argument) {
  if (!files_.contains(fd)) return misuse("a file that is not open");
  const std::string name = files_[fd];
  if (request == kDrmVersion && !name.empty()) {
    name.copy(get<char*>(argument, kFirstText + kWord), get<size_t>(argument, kFirstText));
    put<size_t>(argument, kFirstText, name.size());
    put<int32_t>(argument, 0, 1);
    put<int32_t>(argument, 4, rocket_minor_version);
    const bool wants_more = get<size_t>(argument, kFirstText + 2 * kWord) != 0 ||
                            get<size_t>(argument, kFirstText + 4 * kWord) != 0;
    return wants_more ? misuse("room for texts that nothing needs") : 0;
  }
  if (name != driver_) return misuse("an NPU request on the node of " + name);
  if (targets::find_chip(chip) == nullptr) return misuse("an NPU request on another chip");
  return driver_request(lock, fd, request, argument);
}

// Gives them one block, with the CPU's copies in its first half and the NPU's in the second.
void FakeKernel::join(std::span<Memory* const> parts, size_t part_bytes) {
  const size_t bytes = parts.size() * part_bytes;
  const auto block = std::make_shared<std::vector<std::byte>>(2 * bytes);
  for (size_t i = 0; i < parts.size(); ++i) {
    Memory& part = *parts[i];
    const auto cpu = std::span(*block).subspan(i * part_bytes, part_bytes);
    const auto device = std::span(*block).subspan(bytes + i * part_bytes, part_bytes);
    std::ranges::copy(part.cpu, cpu.begin());
    std::ranges::copy(part.device, device.begin());
    part.cpu = cpu;
    part.device = device;
    part.whole = std::span(*block).last(i == 0 ? bytes : 0);
    part.block = block;
  }
}

std::byte* FakeKernel::map(int fd, std::span<const uint64_t> offsets, size_t part_bytes) {
  const FailingAllocation never;
  const Lock lock(mutex_);
  if (mappings++ == failing_mapping) return nullptr;
  std::vector<Memory*> parts;
  for (const uint64_t offset : offsets) {
    Memory* memory = find_memory([&](const Memory& each) {
      return each.map_file == fd && each.map_offset == offset && each.cpu.size() == part_bytes;
    });
    if (memory == nullptr ||
        (!parts.empty() && memory->address != parts.back()->address + part_bytes)) {
      misuse("a range to map that is no buffer, or not the NPU's next one");
      return nullptr;
    }
    memory->mapped = true;
    parts.push_back(memory);
  }
  if (parts.size() > 1) join(parts, part_bytes);
  return parts[0]->cpu.data();
}

void FakeKernel::unmap(std::span<std::byte> bytes) {
  const FailingAllocation never;
  const Lock lock(mutex_);
  const Memory* first = find_memory([&](const Memory& each) {
    return each.mapped && each.cpu.data() == bytes.data() && each.whole.size() == bytes.size();
  });
  if (first == nullptr) misuse("a range to unmap that is not mapped");
  for (Memory& memory : memory_) memory.mapped &= first == nullptr || memory.block != first->block;
}

FakeKernel::Memory* FakeKernel::new_memory(int fd, uint32_t address, size_t bytes) {
  if (allocations++ == failing_allocation) return nullptr;
  const auto handle = static_cast<uint32_t>(allocations);
  Memory* memory =
      &memory_.emplace_back(Memory{fd, handle, address, 0, fd, uint64_t{handle} << 32});
  join({&memory, 1}, bytes);
  return memory;
}

size_t FakeKernel::memory_bytes() const {
  size_t bytes = 0;
  for (const Memory& memory : memory_) bytes += memory.cpu.size();
  return bytes;
}

bool FakeKernel::count_sync(size_t bytes) {
  synced_bytes += static_cast<int64_t>(bytes);
  return syncs++ != failing_sync;
}

FakeKernel::Memory* FakeKernel::find_memory(const std::function<bool(const Memory&)>& wanted) {
  const auto found = std::ranges::find_if(memory_, wanted);
  return found == memory_.end() ? nullptr : &*found;
}

void FakeKernel::free_memory(const Memory& memory) {
  if (memory.mapped) misuse("a buffer to free that is still mapped");
  memory_.remove_if([&](const Memory& each) { return &each == &memory; });
}

int FakeKernel::take_least_busy_core() {
  return take_core(static_cast<int>(std::ranges::min_element(core_jobs_) - core_jobs_.begin()));
}

int FakeKernel::take_core(int core) {
  ++core_jobs_[core];
  cores_used.insert(core);
  most_in_flight_ =
      std::max<size_t>(most_in_flight_, std::accumulate(core_jobs_.begin(), core_jobs_.end(), 0));
  gathered_.notify_all();
  return core;
}

void FakeKernel::await_other_jobs(Lock& lock) {
  gathered_.wait(lock, [&] { return most_in_flight_ >= jobs_to_gather; });
}

Fault FakeKernel::fault_of(const rockchip::SimMemory& memory, std::span<const npu::Task> tasks) {
  Fault chosen = fault(jobs++, tasks.size());
  for (const npu::Task& task : tasks) {
    const std::byte* words = memory.read(task.address, int64_t{8} * task.words, "words").data();
    for (size_t index = 0; fault_at_write && chosen == Fault::kNone && index < task.words; ++index)
      chosen = fault_at_write(get<uint16_t>(words, 8 * index), get<uint32_t>(words, 8 * index + 2));
  }
  time_outs += chosen == Fault::kTimeOut ? 1 : 0;
  if (chosen != Fault::kSignal) return chosen;
  std::raise(SIGUSR1);
  return Fault::kNone;
}

void FakeKernel::spoil_output(const rockchip::SimMemory& memory, const npu::Task& task) const {
  const std::byte* words = memory.read(task.address, int64_t{8} * task.words, "words").data();
  for (size_t index = 0; index < task.words; ++index) {
    const auto target = get<uint16_t>(words, 8 * index);
    if (target != (chip == "rk3576" ? 0x4018 : 0x4020) && target != 0x6070) continue;
    for (std::byte& byte : memory.write(get<uint32_t>(words, 8 * index + 2), 16, "output"))
      byte ^= std::byte{0x40};
  }
}

std::unique_ptr<FakeKernel> make_fake_kernel(Driver driver) {
  if (driver == Driver::kRocket) return make_fake_rocket();
  return make_fake_rknpu(driver == Driver::kRknpu, driver == Driver::kOldRknpuWithoutDrm);
}

std::vector<std::unique_ptr<FakeKernel>> usable_kernels(const std::string& chip) {
  std::vector<std::unique_ptr<FakeKernel>> kernels;
  kernels.push_back(make_fake_kernel(Driver::kRknpu));
  kernels.emplace_back(make_fake_rocket())->is_lut_module = chip == "rk3568";
  if (chip == "rk3576") kernels.emplace_back(make_fake_rocket())->rocket_minor_version = 6;
  for (const auto& kernel : kernels) kernel->chip = chip;
  return kernels;
}

}  // namespace knap::test
