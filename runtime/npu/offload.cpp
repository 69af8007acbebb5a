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
    steps_[step].on_npu = true;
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

void Offload::plan(Batch batch) {
  std::vector<Step> steps = steps_;
  CommandStream stream;
  for (size_t step = 0; step < steps.size();) {
    Step& first = steps[step];
    if (!first.on_npu) {
      first.stretch_end = ++step;
      continue;
    }
    first.first_job = stream.job_count();
    do {
      add_commands(stream, step++);
      if (batch == Batch::kJobPerLayer) stream.end_job();
    } while (batch != Batch::kOneLayer && step < steps.size() && runs(step));
    stream.end_job();
    first.end_job = stream.job_count();
    first.stretch_end = step;
  }
  std::unique_ptr<DeviceBuffer> commands = allocate(*device_, stream.bytes());
  stream.place(commands->bytes().data(), commands->address());
  commands->to_device();
  commands_ = std::move(commands);
  stream_ = std::move(stream);
  steps_ = std::move(steps);
}

bool Offload::run(size_t first) {
  const std::array read = {commands_.get(), constants_.get()};
  const std::array written = {arena_.get()};
  arena_->to_device();
  bool finished = true;
  for (size_t job = steps_[first].first_job; finished && job < steps_[first].end_job; ++job)
    finished = device_->run({stream_.job(job), read, written});
  arena_->to_cpu();
  return finished;
}

}  // namespace knap::npu
