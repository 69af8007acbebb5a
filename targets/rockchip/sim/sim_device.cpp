#include "targets/rockchip/sim/sim_device.h"

#include <functional>
#include <set>

#include "runtime/core/buffer.h"
#include "targets/rockchip/sim/access.h"

namespace knap::rockchip {
namespace {

using sim::expect;
using sim::hex;

constexpr int64_t kPageBytes = 4096;
constexpr int64_t kAddressSpace = int64_t{1} << 32;

class SimBuffer;
using LiveBuffers = std::map<int64_t, const SimBuffer*, std::greater<>>;

class SimBuffer final : public npu::DeviceBuffer {
 public:
  SimBuffer(LiveBuffers& live, uint32_t address, int64_t size)
      : live_(live), address_(address), storage_(size), npu_copy_(size) {
    live_[address_] = this;
  }
  ~SimBuffer() override { live_.erase(address_); }
  SimBuffer(const SimBuffer&) = delete;
  SimBuffer& operator=(const SimBuffer&) = delete;

  std::span<std::byte> bytes() const override {
    return {storage_.data(), static_cast<size_t>(storage_.size())};
  }
  uint32_t address() const override { return address_; }
  size_t sync_unit() const override { return kPageBytes; }
  void sync(npu::Side towards, npu::Range range) override {
    const bool to_npu = towards == npu::Side::kDevice;
    on_device_ |= to_npu;
    std::copy_n((to_npu ? storage_ : npu_copy_).data() + range.begin, range.end - range.begin,
                (to_npu ? npu_copy_ : storage_).data() + range.begin);
  }
  std::span<std::byte> npu_bytes() const { return {npu_copy_.data(), bytes().size()}; }
  bool on_device() const { return on_device_; }

 private:
  LiveBuffers& live_;
  uint32_t address_;
  Buffer storage_, npu_copy_;  // as the caches are not coherent
  bool on_device_ = false;
};

class SimDevice final : public npu::Device {
 public:
  SimDevice(const Chip& chip, SimOptions options) : chip_(chip), options_(options) {}

  const npu::Chip& chip() const override { return chip_.npu; }
  std::string name() const override { return "simulator"; }
  bool can_pool() const override { return true; }

  // The highest place that leaves an unmapped page on both sides.
  std::unique_ptr<npu::DeviceBuffer> allocate(size_t bytes, npu::Syncs /*syncs*/) override {
    const auto size = static_cast<int64_t>(std::min<uint64_t>(bytes, kAddressSpace));
    const auto room = [](int64_t of) { return round_up(of, kPageBytes) + kPageBytes; };
    int64_t address = kAddressSpace - room(size);
    for (const auto& [start, buffer] : live_) {
      if (address >= start + room(std::ssize(buffer->bytes()))) break;
      address = start - room(size);
    }
    if (address < 0) fail(KNAP_ERROR_MEMORY, "the NPU's 4 GiB have no room for ", bytes, " bytes");
    return std::make_unique<SimBuffer>(live_, address, size);
  }

  npu::Outcome run(const npu::Job& job) override {
    expect(!job.tasks.empty(), "a job has no task");
    const SimMemory memory = memory_for(job);
    const std::unique_ptr<SimCore> core = chip_.simulate(memory, options_);
    const Prefetch prefetch = job.may_prefetch() ? Prefetch::kOn : Prefetch::kOff;
    for (size_t first = 0; first < job.tasks.size(); first += chip_.npu.max_job_tasks) {
      const auto kick =
          job.tasks.subspan(first, std::min(chip_.npu.max_job_tasks, job.tasks.size() - first));
      const auto ran = core->run_chain(kick[0].address, chip_.npu.framing.amount_for(kick[0].words),
                                       kick.size(), prefetch);
      for (size_t i = 0; i < kick.size(); ++i) expect_same(first + i, kick[i], ran[i]);
    }
    return npu::Outcome::kDone;
  }

  bool use_cores(int cores) override { return cores <= chip_.npu.cores; }

  // Whole jobs, from each end in turn, so that one which counts on another goes wrong.
  npu::Outcome run_together(std::span<const npu::Job> jobs) override {
    expect(std::ssize(jobs) <= chip_.npu.cores, jobs.size(),
           " jobs at once spoil each other on the ", chip_.npu.title);
    backwards_ = !backwards_;
    for (size_t i = 0; i < jobs.size(); ++i) {
      const npu::Job& job = jobs[backwards_ ? jobs.size() - 1 - i : i];
      if (!job.tasks.empty()) run(job);
    }
    return npu::Outcome::kDone;
  }

 private:
  void expect_same(size_t index, const npu::Task& listed, const npu::Task& ran) const {
    if (listed.address == ran.address &&
        round_up(listed.words, chip_.npu.framing.words_per_amount) == ran.words &&
        listed.blocks == ran.blocks)
      return;
    const auto describe = [](const npu::Task& task) {
      return join_text(task.words, " words at ", hex(task.address), " for blocks ",
                       hex(task.blocks));
    };
    fail(KNAP_ERROR_DEVICE, "task ", index, ": the job lists ", describe(listed),
         ", but the links lead to ", describe(ran));
  }

  SimMemory memory_for(const npu::Job& job) const {
    std::set<const npu::DeviceBuffer*> listed;
    for (const auto list : {job.read, job.written}) {
      for (const npu::DeviceBuffer* buffer : list) {
        const std::string name = "the buffer at " + hex(buffer->address());
        const auto found = live_.find(buffer->address());
        expect(found != live_.end() && found->second == buffer, name, " is another device's");
        expect(found->second->on_device(), name, " was not handed to the device");
        expect(listed.insert(buffer).second, name, " is listed twice");
      }
    }
    SimMemory memory;
    for (const auto& [address, buffer] : live_) {
      if (!buffer->on_device()) continue;
      memory.map(address, buffer->npu_bytes(), std::ranges::count(job.written, buffer) != 0);
    }
    return memory;
  }

  const Chip& chip_;
  SimOptions options_;
  LiveBuffers live_;
  bool backwards_ = false;
};

}  // namespace

std::unique_ptr<npu::Device> make_sim_device(const Chip& chip, SimOptions options) {
  return std::make_unique<SimDevice>(chip, options);
}

}  // namespace knap::rockchip
