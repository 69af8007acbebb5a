#include "runtime/npu/offload.h"

#include <array>

#include "runtime/core/buffer.h"

namespace knap::npu {
namespace {

std::unique_ptr<DeviceBuffer> allocate(Device& device, uint64_t bytes,
                                       Syncs syncs = Syncs::kWhole) {
  if (bytes > INT32_MAX) fail(KNAP_ERROR_MEMORY, "the NPU cannot address ", bytes, " bytes");
  return device.allocate(std::max<uint64_t>(bytes, kAlignment), syncs);
}

// The chip's own tasks get their memory behind the tensors.
uint64_t spare_offset(const Program& program) {
  return round_up(static_cast<int64_t>(program.plan().arena_bytes), kSpareBytes);
}

uint64_t arena_bytes(const Program& program, const Chip& chip) {
  return chip.lut_tasks == nullptr ? program.plan().arena_bytes
                                   : spare_offset(program) + kSpareBytes;
}

std::vector<Range> merged(std::vector<Range> ranges) {
  std::ranges::sort(ranges, {}, &Range::begin);
  std::vector<Range> apart;
  for (const Range& range : ranges) {
    if (apart.empty() || range.begin > apart.back().end) apart.push_back(range);
    apart.back().end = std::max(apart.back().end, range.end);
  }
  return apart;
}

}  // namespace

Offload::Offload(const Program& program, std::unique_ptr<Device> device, WeightShelf* shelf)
    : program_(program),
      device_(std::move(device)),
      arena_(allocate(*device_, arena_bytes(program, device_->chip()), Syncs::kInParts)),
      steps_(program.plan().steps.size()) {
  const auto load = [&, bytes = place_constants()] { return load_constants(bytes); };
  constants_ =
      shelf != nullptr && device_->shares_buffers() ? shelf->find_or_load(program, load) : load();
  size_t cores = 0;
  for (size_t step = 0; step < steps_.size(); ++step) {
    if (runs(step)) cores = std::max(cores, program.npu_code(step)->code().shares.size());
  }
  uses_cores_ = cores > 1 && device_->use_cores(static_cast<int>(cores));
}

size_t Offload::place_constants() {
  uint64_t bytes = 0;
  for (size_t step = 0; step < steps_.size(); ++step) {
    const StepCode* code = program_.npu_code(step);
    if (code == nullptr) continue;
    steps_[step].on_npu = device_->can_pool() || !code->pools();
    steps_[step].weights = bytes;
    bytes += round_up(code->weight_bytes(), kAlignment);
    steps_[step].data = bytes;
    bytes += round_up(std::ssize(code->code().data), kAlignment);
  }
  return std::min<uint64_t>(bytes, SIZE_MAX);
}

WeightShelf::Weights Offload::load_constants(size_t bytes) const {
  WeightShelf::Weights constants = allocate(*device_, bytes);
  std::byte* memory = constants->bytes().data();
  for (size_t step = 0; step < steps_.size(); ++step) {
    const StepCode* code = program_.npu_code(step);
    if (code == nullptr) continue;
    code->pack_weights(memory + steps_[step].weights);
    std::ranges::copy(std::as_bytes(std::span(code->code().data)), memory + steps_[step].data);
  }
  constants->to_device();
  return constants;
}

void Offload::show(uint32_t tensor) { arena_.cpu_reads(program_.arena_range(tensor)); }

void Offload::lend(uint32_t tensor) {
  const Range range = program_.arena_range(tensor);
  program_.view(tensor).is_dense() ? arena_.cpu_overwrites(range) : arena_.cpu_updates(range);
}

void Offload::lend_operands(size_t step) {
  for (const uint32_t tensor : program_.plan().steps[step]->inputs) show(tensor);
  for (const uint32_t tensor : program_.plan().steps[step]->outputs) lend(tensor);
}

void Offload::clear_arena() {
  arena_.cpu_overwrites({0, arena().size()});
  std::ranges::fill(arena(), std::byte{});
}

bool Offload::runs_any() const { return std::ranges::any_of(steps_, &Step::on_npu); }

size_t Offload::cores_of(size_t step) const {
  return uses_cores_ ? std::max<size_t>(program_.npu_code(step)->code().shares.size(), 1) : 1;
}

// With the step before it.
bool Offload::joins_round(size_t step) const {
  return cores_of(step) == cores_of(step - 1) &&
         (cores_of(step) == 1 || program_.npu_code(step)->code().continues_shares);
}

Round Offload::add_round(CommandStream& stream, size_t first, size_t end) const {
  Round round;
  const size_t cores = cores_of(first);
  for (size_t core = 0; core < cores; ++core) {
    const size_t first_job = stream.job_count();
    for (size_t step = first; step < end; ++step)
      add_commands(stream, step, cores > 1 ? std::optional(core) : std::nullopt);
    stream.end_job();
    round.cores.push_back({first_job, stream.job_count()});
  }
  return round;
}

void Offload::add_commands(CommandStream& stream, size_t step, std::optional<size_t> share) const {
  const StepCode& layer = *program_.npu_code(step);
  const auto base_address = [&](const fb::Relocation& relocation) -> uint32_t {
    if (in_arena(relocation.base()))
      return arena_.buffer().address() +
             layer.arena_offset(relocation.base(), relocation.operand());
    return constants_->address() +
           (relocation.base() == fb::NpuBase::Weights ? steps_[step].weights : steps_[step].data);
  };
  stream.add(layer.code(), base_address, share);
}

void Offload::note_ranges(Stretch& stretch) const {
  std::vector<Range> read, written;
  for (size_t step = stretch.first; step < stretch.end; ++step) {
    const StepCode& code = *program_.npu_code(step);
    for (const Reach& reach : code.reach()) {
      if (in_arena(reach.base)) (reach.written ? written : read).push_back(code.arena_range(reach));
    }
  }
  stretch.read = merged(std::move(read));
  stretch.written = merged(std::move(written));
}

Schedule Offload::schedule(Batch batch) const {
  Schedule schedule{CommandStream(device_->chip(), device_->job_rules(),
                                  arena_.buffer().address() + spare_offset(program_))};
  CommandStream& stream = schedule.stream;
  for (size_t step = 0; step < steps_.size();) {
    if (!runs(step)) {
      ++step;
      continue;
    }
    Stretch& stretch = schedule.stretches.emplace_back(Stretch{step, step + 1});
    while (batch != Batch::kOneLayer && !steps_[stretch.end - 1].ends_stretch &&
           stretch.end < steps_.size() && runs(stretch.end))
      ++stretch.end;
    while (step < stretch.end) {
      const size_t first = step++;
      while (batch == Batch::kSharedJobs && step < stretch.end && joins_round(step)) ++step;
      stretch.rounds.push_back(add_round(stream, first, step));
    }
    note_ranges(stretch);
  }
  schedule.commands = allocate(*device_, stream.bytes());
  stream.place(schedule.commands->bytes().data(), schedule.commands->address());
  schedule.commands->to_device();
  return schedule;
}

Outcome Offload::run(const Schedule& schedule, const Stretch& stretch) {
  const std::array read = {schedule.commands.get(), constants_.get()};
  const std::array written = {&arena_.buffer()};
  for (const Range& range : stretch.read) arena_.npu_reads(range);
  for (const Range& range : stretch.written) arena_.npu_writes(range);
  for (const Round& round : stretch.rounds) {
    const Outcome outcome = run(schedule.stream, round, {{}, read, written});
    if (outcome != Outcome::kDone) return outcome;
  }
  return Outcome::kDone;
}

Outcome Offload::run(const CommandStream& stream, const Round& round, const Job& buffers) {
  const size_t cores = round.cores.size();
  Outcome outcome = Outcome::kDone;
  for (size_t turn = 0; outcome == Outcome::kDone; ++turn) {
    std::array<Job, kMaxCores> jobs{buffers, buffers, buffers};
    for (size_t core = 0; core < cores; ++core) {
      const auto [first, end] = round.cores[core];
      if (first + turn >= end) continue;
      jobs[core].tasks = stream.job(first + turn);
      jobs[core].lut = stream.lut_of(first + turn);
    }
    if (std::ranges::all_of(jobs, [](const Job& job) { return job.tasks.empty(); })) break;
    outcome = cores == 1 ? device_->run(jobs[0]) : device_->run_together({jobs.data(), cores});
  }
  return outcome;
}

}  // namespace knap::npu
