// The vendor kernel's driver.
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <optional>

#include "runtime/core/error.h"
#include "runtime/core/thread_pool.h"
#include "runtime/npu/command_stream.h"
#include "runtime/npu/drivers/drivers.h"

namespace knap::npu {
namespace {

enum Request : uint32_t { kAction, kSubmit, kCreate, kMap, kDestroy, kSync };

struct Action {
  uint32_t number, value;
};
// A token is a kernel pointer, so a wrong one can crash the kernel.
struct CreateBuffer {
  uint32_t handle, flags;
  uint64_t bytes, token, address, sram_bytes;
  uint32_t domain, core_mask;
};
struct MapBuffer {
  uint32_t handle, reserved;
  uint64_t offset;
};
struct DestroyBuffer {
  uint32_t handle, reserved;
  uint64_t token;
};
struct SyncBuffer {
  uint32_t direction, reserved;
  uint64_t token, offset, bytes;
};
struct TaskRecord {
  uint32_t flags, label, blocks, interrupt_mask, interrupt_clear, interrupt_status;
  uint32_t words_before_tail, words_offset;
  uint64_t address;
};
struct Submit {
  struct Range {
    uint32_t first, count;
  };
  uint32_t flags, timeout_milliseconds;
  Range tasks;
  uint32_t tasks_done, priority;
  uint64_t tasks_token;
  uint32_t domain, reserved;
  uint64_t base_address, elapsed;
  uint32_t core_mask;
  int32_t fence;
  std::array<Range, 5> tasks_by_core;
};

// Memory flags.
constexpr uint32_t kScattered = 0x1, kCached = 0x2, kMappedInKernel = 0x8, kLimitAlignment = 0x400;
constexpr uint32_t kSyncToDevice = 1, kSyncToCpu = 2;
constexpr uint32_t kFromCommandWords = 1, kPrefetch = 4;
constexpr uint32_t kDpuInterrupts = 0x300, kPpuInterrupts = 0xc00, kAllInterrupts = 0x1ffff;
constexpr uint32_t kTimeoutMilliseconds = 2000;
constexpr uint32_t kGetDriverVersion = 1;
// Earlier drivers lay a submission out otherwise.
constexpr uint32_t kOldestVersion = 802;

std::string version_text(uint32_t code) {
  return join_text(code / 10000, ".", code / 100 % 100, ".", code % 100);
}

class BlockedSignals {
 public:
  BlockedSignals() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

struct File {
  Node node;
  RknpuNode kind;

  uint32_t number(Request request, size_t bytes) const {
    return kind == RknpuNode::kDrm
               ? request_number(kBothWays, kDrmRequests, kFirstDrmDriverRequest + request, bytes)
               : request_number(kBothWays, 'r', request, bytes);
  }
  template <class Argument>
  int request(Request request, Argument& argument, size_t bytes = sizeof(Argument)) const {
    return node.request(number(request, bytes), &argument);
  }
  std::string checked_version() const {
    Action action{kGetDriverVersion};
    check_request(request(kAction, action), "tell its version");
    if (action.value < kOldestVersion) {
      fail(KNAP_ERROR_DEVICE, "the 'rknpu' driver is version ", version_text(action.value),
           "; update the kernel to one with ", version_text(kOldestVersion), " or later");
    }
    return version_text(action.value);
  }
  CreateBuffer create(size_t bytes, uint32_t flags) const {
    // /dev/rknpu has contiguous memory only.
    const bool drm = kind == RknpuNode::kDrm;
    flags |= kCached | (drm ? kScattered : 0);
    CreateBuffer created{0, flags | (drm ? kLimitAlignment : 0), bytes};
    int result = request(kCreate, created);
    if (result == -EINVAL || result == -ENOTTY) {
      // Older drivers know neither that flag nor the last two fields.
      created = {0, flags, bytes};
      result = request(kCreate, created, offsetof(CreateBuffer, domain));
    }
    check_request(result, "allocate memory");
    return created;
  }
};

class RknpuBuffer final : public DeviceBuffer {
 public:
  RknpuBuffer(std::shared_ptr<const File> file, size_t bytes, uint32_t flags)
      : file_(std::move(file)), created_(file_->create(bytes, flags)) {
    if (file_->kind == RknpuNode::kMisc) own_file_.emplace(file_->node.system(), created_.handle);
  }
  RknpuBuffer(const RknpuBuffer&) = delete;
  RknpuBuffer& operator=(const RknpuBuffer&) = delete;
  ~RknpuBuffer() override {
    if (!bytes_.empty()) file_->node.system().unmap(bytes_);
    DestroyBuffer request{created_.handle, 0, created_.token};
    file_->request(kDestroy, request);
  }

  void map(size_t bytes) {
    address_ = register_address(created_.address, bytes);
    MapBuffer request{created_.handle};
    if (!own_file_) check_request(file_->request(kMap, request), "map memory");
    bytes_ = (own_file_ ? *own_file_ : file_->node).map({&request.offset, 1}, bytes);
  }

  uint64_t token() const { return created_.token; }
  std::span<std::byte> bytes() const override { return bytes_; }
  uint32_t address() const override { return address_; }
  size_t sync_unit() const override { return page_bytes(); }

  void sync(Side towards, Range range) override {
    SyncBuffer request{towards == Side::kCpu ? kSyncToCpu : kSyncToDevice, 0, created_.token,
                       range.begin, range.end - range.begin};
    check_request(file_->request(kSync, request), "synchronise a buffer");
  }

 private:
  std::shared_ptr<const File> file_;  // closing it would free the buffer
  CreateBuffer created_;
  std::optional<Node> own_file_;  // without DRM, the handle is a dma-buf descriptor
  uint32_t address_ = 0;
  std::span<std::byte> bytes_;
};

class Rknpu final : public Device {
 public:
  Rknpu(Node node, RknpuNode kind, const Board& board)
      : chip_(board.chip),
        file_(std::make_shared<const File>(File{std::move(node), kind})),
        identity_(join_text("rknpu ", file_->checked_version(), " on ", board.description)) {
    records_.push_back(create_records());
    // Left to itself, the kernel might pick one that must not be used.
    if (chip_.cores == 1) own_core_ = 1;
  }

  const Chip& chip() const override { return chip_; }
  std::string name() const override { return "rknpu"; }
  std::string identity() const override { return identity_; }
  bool can_pool() const override { return true; }
  // All files have one address space, and a job names no buffers.
  bool shares_buffers() const override { return true; }
  std::unique_ptr<DeviceBuffer> allocate(size_t bytes, Syncs /*syncs*/) override {
    return create(bytes, 0);
  }

  Outcome run(const Job& job) override { return run(job, *records_[0], own_core_); }

  // To the kernel, several bits mean one job on all those cores. So instances take them in turn.
  bool keep_to_cores(uint32_t mask) override {
    static std::atomic<uint32_t> turn = 0;
    for (int core = 0; core < chip_.cores; ++core) {
      if ((mask >> core & 1) != 0) allowed_cores_.push_back(1U << core);
    }
    own_core_ = allowed_cores_[turn++ % allowed_cores_.size()];
    return true;
  }

  // A submit for each core is the proven way. Each blocks, so each has a thread.
  bool use_cores(int cores) override {
    if (own_core_ != 0 && std::ssize(allowed_cores_) < cores) return false;
    while (std::ssize(records_) < cores) records_.push_back(create_records());
    if (!submitters_ || submitters_->size() < cores) submitters_.emplace(cores);
    return true;
  }

  Outcome run_together(std::span<const Job> jobs) override {
    std::array<Outcome, kMaxCores> outcomes{};
    submitters_.value().run(std::ssize(jobs), [&](int64_t core, int) {
      if (!jobs[core].tasks.empty())
        outcomes[core] =
            run(jobs[core], *records_[core], own_core_ == 0 ? 1U << core : allowed_cores_[core]);
    });
    // One core's time-out interrupts the others.
    return std::ranges::count(outcomes, Outcome::kTimedOut) > 0 ? Outcome::kTimedOut
                                                                : std::ranges::max(outcomes);
  }

 private:
  Outcome run(const Job& job, RknpuBuffer& records, uint32_t core_mask) const {
    if (job.tasks.empty() || job.tasks.size() > chip_.max_job_tasks)
      fail(KNAP_ERROR_INTERNAL, "an NPU job cannot have ", job.tasks.size(), " tasks");
    write_records(job.tasks, records);
    const Submit::Range all{0, static_cast<uint32_t>(job.tasks.size())};
    // With no core named, the kernel takes the least busy one and reads that core's range.
    Submit request{.flags = kFromCommandWords | (job.may_prefetch() ? kPrefetch : 0),
                   .timeout_milliseconds = kTimeoutMilliseconds,
                   .tasks = all,
                   .tasks_token = records.token(),
                   .core_mask = core_mask,
                   .fence = -1,
                   .tasks_by_core = {all, all, all}};
    const int result = submit(request);
    if (result == -ETIMEDOUT) return Outcome::kTimedOut;
    // Any process's time-out resets all cores, and the jobs that this hits give EINVAL.
    if (result == -EINVAL || result == -EINTR) return Outcome::kInterrupted;
    check_request(result, "run a job");
    return Outcome::kDone;
  }

  // Never repeated, by us or by the kernel after a signal: half a job may have overwritten its
  // own input.
  int submit(Submit& request) const {
    const BlockedSignals blocked;
    return file_->node.system().ioctl(file_->node.fd(), file_->number(kSubmit, sizeof request),
                                      &request);
  }

  std::unique_ptr<RknpuBuffer> create(size_t wanted, uint32_t flags) const {
    const size_t bytes = with_spare_room(wanted);
    auto buffer = std::make_unique<RknpuBuffer>(file_, bytes, flags);
    buffer->map(bytes);
    std::memset(buffer->bytes().data(), 0, bytes);
    return buffer;
  }

  std::unique_ptr<RknpuBuffer> create_records() const {
    return create(chip_.max_job_tasks * sizeof(TaskRecord), kMappedInKernel);
  }

  static void write_records(std::span<const Task> tasks, RknpuBuffer& records) {
    std::byte* next = records.bytes().data();
    for (const Task& task : tasks) {
      const TaskRecord record{
          .blocks = task.blocks,
          .interrupt_mask = task.blocks == kPoolingBlocks ? kPpuInterrupts : kDpuInterrupts,
          .interrupt_clear = kAllInterrupts,
          .words_before_tail = task.words - kTailWords,
          .address = task.address};
      std::memcpy(next, &record, sizeof record);
      next += sizeof record;
    }
    records.sync(Side::kDevice, {0, tasks.size() * sizeof(TaskRecord)});
  }

  const Chip& chip_;
  std::shared_ptr<const File> file_;
  std::string identity_;
  std::vector<std::unique_ptr<RknpuBuffer>> records_;  // by core
  std::optional<ThreadPool> submitters_;
  std::vector<uint32_t> allowed_cores_;  // a bit each; none if the kernel picks
  uint32_t own_core_ = 0;
};

}  // namespace

std::unique_ptr<Device> make_rknpu_device(Node node, RknpuNode kind, const Board& board) {
  return std::make_unique<Rknpu>(std::move(node), kind, board);
}

}  // namespace knap::npu
