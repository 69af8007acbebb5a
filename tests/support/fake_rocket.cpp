// The mainline kernel's driver, and its patched forms. A job runs only once something waits for it.
#include <cerrno>

#include "tests/support/fake_kernel.h"

namespace knap::test {
namespace {

class FakeRocket final : public FakeKernel {
 public:
  FakeRocket() : FakeKernel("/dev/accel/accel1", "rocket") {}

 private:
  struct Job {
    std::vector<npu::Task> tasks;
    std::set<Memory*> read, written;
    Fault fault = Fault::kNone;
    int core = 0;
    bool in_one_kick = false;
    std::vector<int16_t> lut;
  };

  int driver_request(Lock& lock, int fd, uint32_t request, void* argument) override {
    if (request == 0xC0186440) return create(fd, argument);
    if (request == 0x40186441) return submit(fd, argument);
    Memory* memory = by_handle(fd, get<uint32_t>(argument, 0));
    if (memory == nullptr || get<uint32_t>(argument, 4) != 0) return misuse("a bad handle");
    if (request == 0x40106442) return prepare(lock, *memory, get<int64_t>(argument, 8));
    if (is_busy(fd)) return misuse("a buffer to flush or close under a running job");
    if (request == 0x40086443) {
      if (!count_sync(memory->cpu.size())) return -EIO;
      std::ranges::copy(memory->cpu, memory->device.begin());
    } else if (request == 0x40086409) {
      free_memory(*memory);
    } else {
      return misuse(join_text("the unknown request ", request));
    }
    return 0;
  }

  bool is_busy(int fd) const override { return queued_.contains(fd); }

  void forget_file(int fd) override {
    constexpr int64_t kWorkerNanoseconds = 50'000'000;
    if (last_job_end_.contains(fd) &&
        monotonic_nanoseconds() < last_job_end_[fd] + kWorkerNanoseconds)
      misuse("a file to close before the worker has dropped its last job");
    last_job_end_.erase(fd);
    next_address_.erase(fd);
  }

  Memory* by_handle(int fd, uint32_t handle) {
    return find_memory(
        [&](const Memory& each) { return each.file == fd && each.handle == handle; });
  }

  int create(int fd, void* argument) {
    const auto bytes = get<uint32_t>(argument, 0);
    if (bytes == 0) return misuse("an empty buffer");
    // Each file has its own addresses, from 0.
    const Memory* memory = new_memory(fd, next_address_[fd], round_up(bytes, 4096));
    if (memory == nullptr) return -ENOMEM;
    next_address_[fd] += memory->cpu.size() + address_gap;
    put<uint32_t>(argument, 4, memory->handle);
    put<uint64_t>(argument, 8, memory->address);
    put<uint64_t>(argument, 16, memory->map_offset);
    return 0;
  }

  uint32_t record_bytes() const {
    return is_lut_module ? 72 : chip == "rk3576" && rocket_minor_version > 0 ? 48 : 40;
  }

  void read_extension(const void* record, Job& job) {
    if (record_bytes() == 48) {
      if (get<uint64_t>(record, 40) > 1) misuse("a flag for the PPU on a job that ends in the DPU");
      job.in_one_kick = get<uint32_t>(record, 40) == 1;
    } else if (record_bytes() == 72) {
      const auto entries = get<uint32_t>(record, 64);
      if (get<uint64_t>(record, 40) == 0 || get<uint32_t>(record, 48) != 0x300 ||
          (entries != 0 && entries != 1030))
        misuse("a malformed job");
      job.in_one_kick = true;
      for (size_t i = 0; i < entries; ++i) {
        const auto entry = get<int16_t>(get<const void*>(record, 56), 2 * i);
        if (i % 515 < 513) job.lut.push_back(entry);
        if (entry != job.lut.back()) misuse("a table that does not repeat its last entry");
      }
    }
    chained_jobs += job.in_one_kick ? 1 : 0;
  }

  int submit(int fd, const void* argument) {
    if (get<uint32_t>(argument, 8) != 1 || get<uint32_t>(argument, 12) != record_bytes() ||
        get<uint64_t>(argument, 16) != 0 || is_busy(fd)) {
      return misuse("anything but one job at a time");
    }
    const void* record = get<const void*>(argument, 0);
    if (get<uint32_t>(record, 24) == 0 || get<uint32_t>(record, 28) != 8)
      return misuse("a malformed job");
    if (chip == "rk3576" && !holds_lock(fd))
      return misuse("a job that could meet another (fault A14)");
    if (chip == "rk3576" && rocket_minor_version > 0 && rocket_minor_version < 6)
      return misuse("a job whose end it would report too early");
    if (is_rk3568() && !is_lut_module) return misuse("tasks of which every second one hangs");
    Job job;
    read_extension(record, job);
    for (size_t index = 0; index < get<uint32_t>(record, 24); ++index) {
      const void* tasks = get<const void*>(record, 0);
      job.tasks.push_back({get<uint32_t>(tasks, 8 * index), get<uint32_t>(tasks, 8 * index + 4)});
      if (job.tasks.back().words == 0) return misuse("a task of no words");
      if (job.tasks.back().address < 4096) return misuse("commands in the first page");
    }
    for (const size_t list : {0, 1}) {
      for (size_t index = 0; index < get<uint32_t>(record, 32 + 4 * list); ++index) {
        Memory* memory =
            by_handle(fd, get<uint32_t>(get<const void*>(record, 8 + 8 * list), 4 * index));
        if (memory == nullptr || job.read.contains(memory) || job.written.contains(memory))
          return misuse("a bad or repeated handle in a job");
        (list == 0 ? job.read : job.written).insert(memory);
      }
    }
    for (Memory& memory : memory_) {
      const auto shares_block = [&](const Memory* listed) { return listed->block == memory.block; };
      if (std::ranges::any_of(job.written, shares_block) && !job.written.contains(&memory))
        return misuse("a job that lists only a part of what it writes");
    }
    job.fault = fault_of(space_of(job), job.tasks);
    if (job.fault == Fault::kDropped) return 0;
    job.core = take_least_busy_core();
    queued_[fd] = job;
    return 0;
  }

  int prepare(Lock& lock, Memory& memory, int64_t deadline) {
    if (is_busy(memory.file) && queued_[memory.file].written.contains(&memory)) {
      if (deadline <= monotonic_nanoseconds()) return -EBUSY;
      // Every other wait is cut short by a signal.
      if (++waits_ % 2 == 0) return -EINTR;
      const Job job = queued_[memory.file];
      if (job.fault == Fault::kNeverEnds) return -ETIMEDOUT;
      await_other_jobs(lock);
      queued_.erase(memory.file);
      release_core(job.core);
      run(job);
      last_job_end_[memory.file] = monotonic_nanoseconds();
    }
    if (!count_sync(memory.cpu.size())) return -EIO;
    std::ranges::copy(memory.device, memory.cpu.begin());
    return 250;  // the time left, as some versions return it
  }

  static rockchip::SimMemory space_of(const Job& job) {
    rockchip::SimMemory space;
    for (Memory* memory : job.read) space.map(memory->address, memory->usable(), false);
    for (Memory* memory : job.written) space.map(memory->address, memory->usable());
    return space;
  }

  // A time-out leaves no trace but the missing output.
  void run(const Job& job) const {
    const rockchip::SimMemory space = space_of(job);
    const auto core = silicon().simulate(space, {});
    core->load_lut(job.lut);
    if (job.in_one_kick) {
      const npu::Task& first = job.tasks[0];
      core->run_chain(first.address, amount_of(first),
                      job.fault == Fault::kTimeOut ? 1 : job.tasks.size(), rockchip::Prefetch::kOn);
      if (job.fault != Fault::kNone) spoil_output(space, first);
      return;
    }
    bool convolved = false;
    for (const npu::Task& task : job.tasks) {
      const uint8_t blocks = core->run_task(task.address, task.words);
      const bool convolves = (blocks & 0x01) != 0;
      if ((blocks & 0x08) == 0) misuse("a task that raises no DPU interrupt");
      if (convolved && !convolves && record_bytes() == 40)
        misuse("a DPU-only task after a convolution, which nobody has run");
      convolved = convolves;
      if (job.fault != Fault::kNone && &task == job.tasks.data()) spoil_output(space, task);
      if (job.fault == Fault::kTimeOut) return;
    }
  }

  std::map<int, Job> queued_;
  std::map<int, uint32_t> next_address_;
  std::map<int, int64_t> last_job_end_;
  int waits_ = 0;
};

}  // namespace

std::unique_ptr<FakeKernel> make_fake_rocket() { return std::make_unique<FakeRocket>(); }

}  // namespace knap::test
