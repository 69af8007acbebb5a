// The mainline kernel's driver, and those patched from it.
#include <array>
#include <vector>

#include "runtime/core/error.h"
#include "runtime/npu/command_stream.h"
#include "runtime/npu/drivers/drivers.h"
#include "runtime/npu/drivers/end_marker.h"

namespace knap::npu {
namespace {

struct CreateBuffer {
  uint32_t bytes, handle;
  uint64_t address, map_offset;
};
struct AwaitBuffer {
  uint32_t handle, reserved;
  int64_t deadline_nanoseconds;
};
struct NameBuffer {
  uint32_t handle, reserved;
};
struct TaskRecord {
  uint32_t address, words;
};
struct JobRecord {
  uint64_t tasks, read_handles, written_handles;
  uint32_t task_count, task_bytes, read_count, written_count;
};
// What two patched kernels read beyond it.
struct FlaggedJobRecord {
  JobRecord job;
  uint32_t flags, reserved;
};
struct JobRecordWithLut {
  JobRecord job;
  uint64_t task_records;  // unread, but 0 would start each task by itself
  uint32_t last_interrupts, reserved;
  uint64_t lut;
  uint32_t lut_entries, padding;
};
struct Submit {
  uint64_t jobs;
  uint32_t job_count, job_bytes;
  uint64_t reserved;
};

constexpr uint32_t driver_request(Direction direction, uint32_t index, size_t bytes) {
  return request_number(direction, kDrmRequests, kFirstDrmDriverRequest + index, bytes);
}
constexpr uint32_t kCreate = driver_request(kBothWays, 0, sizeof(CreateBuffer));
constexpr uint32_t kSubmit = driver_request(kToKernel, 1, sizeof(Submit));
constexpr uint32_t kToCpu = driver_request(kToKernel, 2, sizeof(AwaitBuffer));
constexpr uint32_t kToDevice = driver_request(kToKernel, 3, sizeof(NameBuffer));
constexpr uint32_t kClose = request_number(kToKernel, kDrmRequests, 9, sizeof(NameBuffer));

// The kernel ends a job after 500 ms, but other processes' jobs may be queued ahead of it.
constexpr int64_t kPatienceNanoseconds = 10'000'000'000;
// A kernel worker lets go of a job's buffers some time after the job has ended, and uses freed
// memory if the file is closed by then. No request waits for it.
constexpr int64_t kCleanUpNanoseconds = 100'000'000;
// Each part of a buffer costs a request when it is synchronised, and a lock in every job.
constexpr int64_t kMostParts = 64, kSmallestPart = 32 << 10;
constexpr int64_t kOtherBuffers = 8;

constexpr uint32_t kOneKick = 1, kDpuInterrupts = 0x300;
constexpr size_t kKernelLutHalf = kLutHalfEntries + 2;  // the last entry three times

using Kick = RocketSeries::Kick;

RocketSeries series_of(const Node& node, const Chip& chip) {
  const auto has_parameter = [&](const char* name) {
    return !node.system().read_text(join_text("/sys/module/rocket/parameters/", name)).empty();
  };
  const auto [major, minor] = node.drm_driver().version;
  const RocketSeries series = chip.rocket_series({{major, minor}, has_parameter});
  if (series.refusal != nullptr) {
    fail(KNAP_ERROR_DEVICE, "this 'rocket' driver, version ", major, ".", minor,
         ", is unsafe on the ", chip.title, ": ", series.refusal);
  }
  return series;
}

uint64_t user_pointer(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

struct File {
  Node node;
  // Closing a buffer or the file under a running job makes the kernel use freed memory.
  bool job_may_be_running = false;
  int64_t earliest_close = 0;

  ~File() {
    if (job_may_be_running) node.abandon();
    node.system().sleep_until(earliest_close);
  }

  void note_end_of_job() {
    job_may_be_running = false;
    earliest_close = node.system().monotonic_nanoseconds() + kCleanUpNanoseconds;
    node.system().delay_exit_until(earliest_close);
  }
};

// The kernel synchronises only whole buffers of its own. So one of ours may be several of those,
// side by side in the CPU's addresses and in the NPU's.
class RocketBuffer final : public DeviceBuffer {
 public:
  RocketBuffer(const File& file, size_t part_bytes) : file_(file), part_bytes_(part_bytes) {}
  RocketBuffer(const RocketBuffer&) = delete;
  RocketBuffer& operator=(const RocketBuffer&) = delete;
  ~RocketBuffer() override {
    if (!bytes_.empty()) file_.node.system().unmap(bytes_);
    for (const uint32_t handle : handles_) {
      NameBuffer request{handle};
      if (!file_.job_may_be_running) file_.node.request(kClose, &request);
    }
  }

  // False if the kernel did not put the parts side by side.
  bool create(size_t parts) {
    std::vector<uint64_t> offsets(parts);
    handles_.reserve(parts);
    for (size_t part = 0; part < parts; ++part) {
      CreateBuffer created{static_cast<uint32_t>(part_bytes_)};
      check_request(file_.node.request(kCreate, &created), "allocate memory");
      handles_.push_back(created.handle);
      offsets[part] = created.map_offset;
      const uint32_t address = register_address(created.address, part_bytes_);
      if (part == 0) address_ = address;
      if (address != address_ + uint64_t{part} * part_bytes_) return false;
    }
    bytes_ = file_.node.map(offsets, part_bytes_);
    to_cpu();
    return true;
  }

  const std::vector<uint32_t>& handles() const { return handles_; }
  std::span<std::byte> bytes() const override { return bytes_; }
  uint32_t address() const override { return address_; }
  size_t sync_unit() const override { return part_bytes_; }

  void sync(Side towards, Range range) override {
    for (size_t part = range.begin / part_bytes_; part * part_bytes_ < range.end; ++part)
      towards == Side::kCpu ? await(handles_[part]) : flush(handles_[part]);
  }

 private:
  void flush(uint32_t handle) const {
    NameBuffer request{handle};
    check_request(file_.node.request(kToDevice, &request), "flush a buffer");
  }

  void await(uint32_t handle) const {
    AwaitBuffer request{handle, 0,
                        file_.node.system().monotonic_nanoseconds() + kPatienceNanoseconds};
    check_request(file_.node.request(kToCpu, &request), "wait for a buffer");
  }

  const File& file_;
  size_t part_bytes_;
  std::vector<uint32_t> handles_;
  uint32_t address_ = 0;
  std::span<std::byte> bytes_;
};

class Rocket final : public Device {
 public:
  Rocket(Node node, const Board& board)
      : chip_(board.chip),
        series_(series_of(node, chip_)),
        file_{std::move(node)},
        identity_(join_text("rocket", series_.kick == Kick::kEachTask ? "" : " with whole jobs",
                            " on ", board.description)),
        marker_(*this) {
    tasks_.reserve(chip_.max_job_tasks + 1);
    handles_.reserve(kMostParts + kOtherBuffers);
  }

  const Chip& chip() const override { return chip_; }
  std::string name() const override { return "rocket"; }
  std::string identity() const override { return identity_; }
  // It waits for the DPU's interrupt only.
  bool can_pool() const override { return series_.kick != Kick::kEachTask; }

  JobRules job_rules() const override {
    // Nobody has reported mixed tasks on the stock driver, and they might hang.
    return {.mixes_tasks = can_pool(),
            .pools_beside_lut = series_.kick != Kick::kWholeJobByFlag,
            .takes_lut = series_.kick == Kick::kWholeJobWithLut,
            .time_out_microseconds = series_.time_out_microseconds,
            .trailer = can_pool() ? std::optional(marker_.task()) : std::nullopt};
  }

  std::unique_ptr<DeviceBuffer> allocate(size_t wanted, Syncs syncs) override {
    const auto bytes = static_cast<int64_t>(with_spare_room(wanted));
    const int64_t part_bytes = round_up(std::max(ceil_div(bytes, kMostParts), kSmallestPart),
                                        static_cast<int64_t>(page_bytes()));
    if (syncs == Syncs::kInParts && part_bytes < bytes) {
      auto buffer = std::make_unique<RocketBuffer>(file_, part_bytes);
      if (buffer->create(ceil_div(bytes, part_bytes))) return buffer;
    }
    auto buffer = std::make_unique<RocketBuffer>(file_, bytes);
    buffer->create(1);
    return buffer;
  }

  // A job that timed out, or that the kernel dropped, looks finished. Only the marker tells.
  Outcome run(const Job& job) override {
    if (file_.job_may_be_running) fail(KNAP_ERROR_DEVICE, "an earlier NPU job never ended");
    const auto unlock = [](const Node* node) { node->system().unlock(node->fd()); };
    if (series_.runs_alone) file_.node.system().lock(file_.node.fd());
    const std::unique_ptr<const Node, decltype(unlock)> held(series_.runs_alone ? &file_.node
                                                                                : nullptr);
    marker_.renew();
    marker_.buffer().to_device();
    submit(job);
    file_.job_may_be_running = true;
    marker_.buffer().to_cpu();
    file_.note_end_of_job();
    return marker_.reached() ? Outcome::kDone : Outcome::kTimedOut;
  }

 private:
  void submit(const Job& job) {
    tasks_.clear();
    for (const Task& task : job.tasks) tasks_.push_back({task.address, task.words});
    tasks_.push_back({marker_.task().address, marker_.task().words});
    handles_.clear();
    const auto list = [&](const DeviceBuffer* buffer) {
      const std::vector<uint32_t>& parts = static_cast<const RocketBuffer*>(buffer)->handles();
      handles_.insert(handles_.end(), parts.begin(), parts.end());
    };
    for (const DeviceBuffer* buffer : job.read) list(buffer);
    const size_t read = handles_.size();
    for (const DeviceBuffer* buffer : job.written) list(buffer);
    list(&marker_.buffer());
    const JobRecord record{.tasks = user_pointer(tasks_.data()),
                           .read_handles = user_pointer(handles_.data()),
                           .written_handles = user_pointer(&handles_[read]),
                           .task_count = static_cast<uint32_t>(tasks_.size()),
                           .task_bytes = sizeof(TaskRecord),
                           .read_count = static_cast<uint32_t>(read),
                           .written_count = static_cast<uint32_t>(handles_.size() - read)};
    // One kick fetches ahead, which a job that loads the LUT must not.
    if (series_.kick == Kick::kWholeJobByFlag)
      return start(FlaggedJobRecord{record, job.may_prefetch() ? kOneKick : 0});
    if (series_.kick == Kick::kEachTask) return start(record);
    std::array<int16_t, 2 * kKernelLutHalf> lut{};
    for (size_t i = 0; !job.lut.empty() && i < lut.size(); ++i)
      lut[i] = job.lut[i / kKernelLutHalf * kLutHalfEntries +
                       std::min<size_t>(i % kKernelLutHalf, kLutHalfEntries - 1)];
    start(JobRecordWithLut{.job = record,
                           .task_records = marker_.task().address,
                           .last_interrupts = kDpuInterrupts,
                           .lut = job.lut.empty() ? 0 : user_pointer(lut.data()),
                           .lut_entries = job.lut.empty() ? 0 : static_cast<uint32_t>(lut.size())});
  }

  template <class Record>
  void start(const Record& record) {
    Submit request{user_pointer(&record), 1, sizeof record};
    check_request(file_.node.request(kSubmit, &request), "start a job");
  }

  const Chip& chip_;
  RocketSeries series_;
  File file_;
  std::string identity_;
  EndMarker marker_;
  std::vector<TaskRecord> tasks_;
  std::vector<uint32_t> handles_;  // of the buffers read, then of those written
};

}  // namespace

std::unique_ptr<Device> make_rocket_device(Node node, const Board& board) {
  return std::make_unique<Rocket>(std::move(node), board);
}

}  // namespace knap::npu
