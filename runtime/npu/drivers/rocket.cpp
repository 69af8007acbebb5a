// The mainline kernel's driver.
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
constexpr size_t kUsualBuffers = 8;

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

class RocketBuffer final : public DeviceBuffer {
 public:
  RocketBuffer(const File& file, size_t bytes)
      : file_(file), created_{static_cast<uint32_t>(with_spare_room(bytes))} {
    check_request(file_.node.request(kCreate, &created_), "allocate memory");
  }
  RocketBuffer(const RocketBuffer&) = delete;
  RocketBuffer& operator=(const RocketBuffer&) = delete;
  ~RocketBuffer() override {
    if (!bytes_.empty()) file_.node.system().unmap(bytes_);
    NameBuffer request{handle()};
    if (!file_.job_may_be_running) file_.node.request(kClose, &request);
  }

  void map() {
    address_ = register_address(created_.address, created_.bytes);
    bytes_ = file_.node.map(created_.map_offset, created_.bytes);
  }

  uint32_t handle() const { return created_.handle; }
  std::span<std::byte> bytes() const override { return bytes_; }
  uint32_t address() const override { return address_; }

  void to_device() override {
    NameBuffer request{handle()};
    check_request(file_.node.request(kToDevice, &request), "flush a buffer");
  }

  void to_cpu() override {
    AwaitBuffer request{handle(), 0,
                        file_.node.system().monotonic_nanoseconds() + kPatienceNanoseconds};
    check_request(file_.node.request(kToCpu, &request), "wait for a buffer");
  }

 private:
  const File& file_;
  CreateBuffer created_;
  uint32_t address_ = 0;
  std::span<std::byte> bytes_;
};

class Rocket final : public Device {
 public:
  Rocket(Node node, const std::string& board)
      : file_{std::move(node)}, identity_("rocket on " + board), marker_(*this) {
    tasks_.reserve(kMaxJobTasks + 1);
    handles_.reserve(kUsualBuffers);
  }

  std::string name() const override { return "rocket"; }
  std::string identity() const override { return identity_; }
  // It waits for the DPU's interrupt only.
  bool can_pool() const override { return false; }
  // Nobody has reported it, and it might hang.
  bool can_mix_tasks() const override { return false; }

  std::unique_ptr<DeviceBuffer> allocate(size_t bytes) override {
    auto buffer = std::make_unique<RocketBuffer>(file_, bytes);
    buffer->map();
    buffer->to_cpu();
    return buffer;
  }

  // A job that timed out, or that the kernel dropped, looks finished. Only the marker tells.
  Outcome run(const Job& job) override {
    if (file_.job_may_be_running) fail(KNAP_ERROR_DEVICE, "an earlier NPU job never ended");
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
      handles_.push_back(static_cast<const RocketBuffer*>(buffer)->handle());
    };
    for (const DeviceBuffer* buffer : job.read) list(buffer);
    for (const DeviceBuffer* buffer : job.written) list(buffer);
    list(&marker_.buffer());
    const JobRecord record{.tasks = user_pointer(tasks_.data()),
                           .read_handles = user_pointer(handles_.data()),
                           .written_handles = user_pointer(&handles_[job.read.size()]),
                           .task_count = static_cast<uint32_t>(tasks_.size()),
                           .task_bytes = sizeof(TaskRecord),
                           .read_count = static_cast<uint32_t>(job.read.size()),
                           .written_count = static_cast<uint32_t>(job.written.size() + 1)};
    Submit request{user_pointer(&record), 1, sizeof record};
    check_request(file_.node.request(kSubmit, &request), "start a job");
  }

  File file_;
  std::string identity_;
  EndMarker marker_;
  std::vector<TaskRecord> tasks_;
  std::vector<uint32_t> handles_;  // of the buffers read, then of those written
};

}  // namespace

std::unique_ptr<Device> make_rocket_device(Node node, const std::string& board) {
  return std::make_unique<Rocket>(std::move(node), board);
}

}  // namespace knap::npu
