#include "runtime/npu/offload.h"

#include <array>

#include "runtime/core/buffer.h"

namespace knap::npu {
namespace {

std::unique_ptr<DeviceBuffer> allocate(Device& device, uint64_t bytes) {
  if (bytes > INT32_MAX) fail(KNAP_ERROR_MEMORY, "the NPU cannot address ", bytes, " bytes");
  return device.allocate(std::max<uint64_t>(bytes, kAlignment));
}

}  // namespace

Offload::Offload(const Program& program, std::unique_ptr<Device> device)
    : program_(program),
      device_(std::move(device)),
      arena_(allocate(*device_, program.model().arena_bytes)),
      steps_(program.model().steps.size()) {
  load_constants();
}

void Offload::load_constants() {
  uint64_t bytes = 0;
  for (size_t step = 0; step < steps_.size(); ++step) {
    const Layer* layer = program_.npu_layer(step);
    if (layer == nullptr) continue;
    steps_[step].on_npu = device_->can_pool() || !layer->pools();
    steps_[step].weights = bytes;
    bytes += round_up(layer->weight_bytes(), kAlignment);
    steps_[step].data = bytes;
    bytes += round_up(std::ssize(layer->code().data), kAlignment);
  }
  constants_ = allocate(*device_, bytes);
  std::byte* memory = constants_->bytes().data();
  for (size_t step = 0; step < steps_.size(); ++step) {
    const Layer* layer = program_.npu_layer(step);
    if (layer == nullptr) continue;
    layer->pack_weights(memory + steps_[step].weights);
    std::ranges::copy(std::as_bytes(std::span(layer->code().data)), memory + steps_[step].data);
  }
  constants_->to_device();
}

bool Offload::runs_any() const { return std::ranges::any_of(steps_, &Step::on_npu); }

void Offload::add_commands(CommandStream& stream, size_t step) const {
  const Layer& layer = *program_.npu_layer(step);
  stream.add(layer.code(), [&](const fb::Relocation& relocation) -> uint32_t {
    if (in_arena(relocation.base()))
      return arena_->address() + layer.arena_offset(relocation.base(), relocation.operand());
    return constants_->address() +
           (relocation.base() == fb::NpuBase::Weights ? steps_[step].weights : steps_[step].data);
  });
}

Schedule Offload::schedule(Batch batch) const {
  Schedule schedule{CommandStream(device_->can_mix_tasks())};
  CommandStream& stream = schedule.stream;
  for (size_t step = 0; step < steps_.size();) {
    if (!runs(step)) {
      ++step;
      continue;
    }
    const size_t first = step;
    const size_t first_job = stream.job_count();
    do {
      add_commands(stream, step++);
      if (batch == Batch::kJobPerLayer) stream.end_job();
    } while (batch != Batch::kOneLayer && !steps_[step - 1].ends_stretch && step < steps_.size() &&
             runs(step));
    stream.end_job();
    schedule.stretches.push_back({first, step, first_job, stream.job_count()});
  }
  schedule.commands = allocate(*device_, stream.bytes());
  stream.place(schedule.commands->bytes().data(), schedule.commands->address());
  schedule.commands->to_device();
  return schedule;
}

Outcome Offload::run(const Schedule& schedule, const Stretch& stretch) {
  const std::array read = {schedule.commands.get(), constants_.get()};
  const std::array written = {arena_.get()};
  arena_->to_device();
  Outcome outcome = Outcome::kDone;
  for (size_t job = stretch.first_job; outcome == Outcome::kDone && job < stretch.end_job; ++job)
    outcome = device_->run({schedule.stream.job(job), read, written});
  arena_->to_cpu();
  return outcome;
}

}  // namespace knap::npu
