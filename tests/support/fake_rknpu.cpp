// The vendor kernel's driver, on a DRM node or as /dev/rknpu.
#include <bit>
#include <cerrno>
#include <csignal>

#include "tests/support/fake_kernel.h"

namespace knap::test {
namespace {

constexpr uint32_t kScattered = 0x1, kCached = 0x2, kKernelMapping = 0x8, kZeroed = 0x20;

struct Requests {
  uint32_t action, submit, create, map, destroy, sync;
};
constexpr Requests kOnDrm = {0xC0086440, 0xC0686441, 0xC0306442,
                             0xC0106443, 0xC0106444, 0xC0206445};
constexpr Requests kOnMisc = {0xC0087200, 0xC0687201, 0xC0307202,
                              0xC0107203, 0xC0107204, 0xC0207205};
constexpr uint32_t kOldCreateOnMisc = 0xC0287202;

class FakeRknpu final : public FakeKernel {
 public:
  FakeRknpu(bool drm, bool old)
      : FakeKernel(drm ? "/dev/dri/renderD129" : "/dev/rknpu", drm ? "rknpu" : ""),
        drm_(drm),
        old_(old) {
    if (old) rknpu_version = 802;
  }

 private:
  static uint64_t token_of(const Memory& memory) { return 0xffffff8000000000 + memory.address; }

  Memory* by_token(uint64_t token) {
    return find_memory([&](const Memory& each) { return token_of(each) == token; });
  }

  int driver_request(Lock& lock, int fd, uint32_t request, void* argument) override {
    const Requests& numbers = drm_ ? kOnDrm : kOnMisc;
    if (request == numbers.action) {
      put<uint32_t>(argument, 4, rknpu_version);
      return get<uint32_t>(argument, 0) == 1 ? 0 : misuse("an action other than for its version");
    }
    if (rknpu_version < 802) return misuse("a request that so old a driver may read otherwise");
    if (request == (old_ ? kOldCreateOnMisc : numbers.create)) return create(fd, argument);
    if (request == numbers.create) return -EINVAL;
    if (request == numbers.submit) return submit(lock, argument);
    if (request == numbers.sync) return sync(argument);
    if (request != numbers.map && request != numbers.destroy)
      return misuse(join_text("the unknown request ", request));
    const Memory* memory = find_memory([&](const Memory& each) {
      return each.file == fd && each.handle == get<uint32_t>(argument, 0);
    });
    if (memory == nullptr) return misuse("a bad handle");
    if (request == numbers.map) {
      if (drm_) put<uint64_t>(argument, 8, memory->map_offset);
      return 0;
    }
    if (get<uint64_t>(argument, 8) != token_of(*memory)) return misuse("a wrong token");
    free_memory(*memory);
    return 0;
  }

  int create(int fd, void* argument) {
    const auto flags = get<uint32_t>(argument, 4);
    const auto bytes = round_up(get<int64_t>(argument, 8), 4096);
    if ((old_ && flags >= 0x400) || (!drm_ && (flags & kScattered) != 0)) return -EINVAL;
    if (get<uint32_t>(argument, 0) != 0 || bytes <= 0 || get<uint64_t>(argument, 32) != 0 ||
        (!old_ && get<uint64_t>(argument, 40) != 0)) {
      return misuse("a malformed allocation");
    }
    // All files share one space, which fills from the very top.
    Memory* memory = new_memory(fd, static_cast<uint32_t>(top_ - bytes), bytes);
    if (memory == nullptr) return -ENOMEM;
    top_ -= bytes + 4096;
    memory->flags = flags;
    if ((flags & kZeroed) == 0) std::ranges::fill(*memory->block, std::byte{0xa5});
    if (!drm_) {
      memory->handle = memory->map_file = new_file("dma-buf");
      memory->map_offset = 0;
    }
    put<uint32_t>(argument, 0, memory->handle);
    put<uint64_t>(argument, 16, token_of(*memory));
    put<uint64_t>(argument, 24, memory->address);
    return 0;
  }

  int sync(const void* argument) {
    Memory* memory = by_token(get<uint64_t>(argument, 8));
    const auto first = get<uint64_t>(argument, 16);
    const auto bytes = get<uint64_t>(argument, 24);
    if (memory == nullptr || (memory->flags & kCached) == 0 || first + bytes > memory->cpu.size())
      return misuse("a range that it cannot sync");
    if (!count_sync(bytes)) return -EIO;
    const auto direction = get<uint32_t>(argument, 0);
    if ((direction & 1) != 0) std::memcpy(&memory->device[first], &memory->cpu[first], bytes);
    if ((direction & 2) != 0) std::memcpy(&memory->cpu[first], &memory->device[first], bytes);
    return 0;
  }

  static bool signals_are_blocked() {
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
    return std::ranges::all_of(std::array{SIGINT, SIGALRM, SIGCHLD, SIGUSR1, SIGPROF, SIGTSTP},
                               [&](int number) { return sigismember(&blocked, number) == 1; });
  }

  int submit(Lock& lock, void* argument) {
    const Memory* records = by_token(get<uint64_t>(argument, 24));
    if (records == nullptr || (records->flags & kKernelMapping) == 0)
      return misuse("task records that it cannot read");
    // An old driver would give up the wait, and perhaps run the job a second time.
    if (!signals_are_blocked()) return misuse("a job that a signal could interrupt");
    const auto flags = get<uint32_t>(argument, 0), named = get<uint32_t>(argument, 56);
    if ((flags != 1 && flags != 5) || get<uint32_t>(argument, 4) == 0 ||
        get<uint32_t>(argument, 12) == 0 || get<uint64_t>(argument, 32) != 0 ||
        get<uint64_t>(argument, 40) != 0 || named > 4 || named == 3) {
      return misuse("a malformed submission");
    }
    if (chip == "rk3576" && named != 1) return misuse("a job that may run on core 1 (fault A14)");
    if (is_rk3568() && named > 1) return misuse("a job for a core that is not there");
    const int core = named == 0 ? take_least_busy_core() : take_core(std::countr_zero(named));
    await_other_jobs(lock);
    release_core(core);
    put<uint32_t>(argument, 56, 1U << core);
    // With one core it ignores the ranges by core.
    const size_t range = is_rk3568() ? 8 : 64 + 8 * core;
    const size_t first = get<uint32_t>(argument, range);
    const auto count = get<uint32_t>(argument, range + 4);
    if (count == 0 || count > 4095 || 40 * (first + count) > records->cpu.size())
      return misuse("a bad range of tasks");
    prefetching_jobs += flags == 5 ? 1 : 0;
    return run(&records->cpu[40 * first], count,
               flags == 5 ? rockchip::Prefetch::kOn : rockchip::Prefetch::kOff);
  }

  int run(const std::byte* records, uint32_t count, rockchip::Prefetch prefetch) {
    rockchip::SimMemory space;
    for (Memory& memory : memory_) space.map(memory.address, memory.usable());
    std::vector<npu::Task> listed;
    for (const std::byte* record = records; listed.size() < count; record += 40) {
      listed.push_back({static_cast<uint32_t>(get<uint64_t>(record, 32)),
                        get<uint32_t>(record, 24) + 4, get<uint8_t>(record, 8)});
      if (get<uint32_t>(record, 12) != ((listed.back().blocks & 0x08) != 0 ? 0x300U : 0xc00U) ||
          get<uint32_t>(record, 16) != 0x1ffff)
        return misuse("a record with the wrong interrupts");
    }
    const Fault injected = fault_of(space, listed);
    const bool cut_short = injected == Fault::kTimeOut || injected == Fault::kReset;
    const std::vector<npu::Task> ran = silicon().simulate(space, {})->run_chain(
        listed[0].address, amount_of(listed[0]), cut_short ? 1 : count, prefetch);
    for (size_t index = 0; index < ran.size(); ++index) {
      if (listed[index].blocks != ran[index].blocks ||
          round_up(listed[index].words, is_rk3568() ? 1 : 2) != ran[index].words ||
          listed[index].address != ran[index].address)
        return misuse("a record that does not describe its task");
    }
    if (injected != Fault::kNone) spoil_output(space, ran.back());
    return injected == Fault::kTimeOut ? -ETIMEDOUT : injected == Fault::kReset ? -EINVAL : 0;
  }

  bool drm_, old_;
  int64_t top_ = int64_t{1} << 32;
};

}  // namespace

std::unique_ptr<FakeKernel> make_fake_rknpu(bool drm, bool old) {
  return std::make_unique<FakeRknpu>(drm, old);
}

}  // namespace knap::test
