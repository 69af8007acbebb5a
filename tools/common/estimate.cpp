#include "tools/common/estimate.h"

#include "runtime/half_guard.h"
#include "runtime/model.h"
#include "runtime/npu/shared_arena.h"
#include "targets/registry.h"

namespace knap::tools {
namespace {

// It has no memory, and only counts what the runtime would have the caches write back or drop.
class CountingBuffer final : public npu::DeviceBuffer {
 public:
  CountingBuffer(size_t size, int64_t& synced) : size_(size), synced_(synced) {}

  std::span<std::byte> bytes() const override { return {static_cast<std::byte*>(nullptr), size_}; }
  uint32_t address() const override { return 0; }
  size_t sync_unit() const override { return 4096; }
  void sync(npu::Side /*towards*/, npu::Range range) override {
    synced_ += static_cast<int64_t>(range.end - range.begin);
  }

 private:
  size_t size_;
  int64_t& synced_;
};

std::vector<View> views_of(const Program& program, const std::vector<uint32_t>& tensors) {
  std::vector<View> views;
  for (const uint32_t tensor : tensors) views.push_back(program.view(tensor));
  return views;
}

class Estimator {
 public:
  explicit Estimator(const Program& program)
      : program_(program), steps_(program.plan().steps), guard_(program), pauses_(guard_.pauses()) {
    const rockchip::Chip* chip = targets::find_chip(program.model().target());
    if (chip == nullptr) chip = &targets::default_chip();
    costs_ = chip->frame_costs;
    costs_.layer = chip->costs.layer;
    estimate_.cpu_core = costs_.core.name;
  }

  Estimate run() {
    for (size_t step = 0; step < steps_.size(); ++step)
      on_npu(step) ? add_npu_step(step) : add_cpu_step(step);
    if (estimate_.npu_runs == 0) std::swap(estimate_.cpu, estimate_.tail);
    if (estimate_.npu_runs > 0) estimate_.crossing += costs_.moving(synced_bytes());
    return estimate_;
  }

 private:
  bool on_npu(size_t step) const { return program_.npu_code(step) != nullptr; }
  npu::Range result_range(size_t step) const {
    return program_.arena_range(steps_[step]->outputs[0]);
  }

  void add_cpu_step(size_t index) {
    const fb::StepT& step = *steps_[index];
    const View& result = program_.view(step.outputs[0]);
    estimate_.steps.push_back(costs_.on_cpu(step.op, views_of(program_, step.inputs), result));
    estimate_.tail +=
        estimate_.steps.back() + (guard_.looks_at(index) ? costs_.moving(result.bytes()) : 0);
  }

  size_t cores_of(size_t step) const {
    return std::max<size_t>(steps_[step]->npu->shares.size(), 1);
  }

  bool ends_job(size_t step) const {
    const npu::Chip& chip = *program_.model().chip();
    return chip.ends_job != nullptr && chip.ends_job(*steps_[step]->npu);
  }

  bool starts_job(size_t step) const {
    return step == 0 || !on_npu(step - 1) || std::ranges::count(pauses_, step - 1) > 0 ||
           ends_job(step - 1) || cores_of(step) != cores_of(step - 1) ||
           (cores_of(step) > 1 && !steps_[step]->npu->continues_shares);
  }

  // A job that holds a LUT must not fetch ahead.
  bool prefetches(size_t first) const {
    for (size_t step = first;
         step < steps_.size() && on_npu(step) && (step == first || !starts_job(step)); ++step) {
      if (!steps_[step]->npu->lut.empty()) return false;
    }
    return true;
  }

  void add_npu_step(size_t index) {
    const fb::StepT& step = *steps_[index];
    const fb::NpuCodeT& code = *step.npu;
    estimate_.npu_runs += index == 0 || !on_npu(index - 1) ? 1 : 0;
    estimate_.cpu += std::exchange(estimate_.tail, 0);
    estimate_.steps.push_back(code.microseconds);
    const size_t cores = cores_of(index);
    estimate_.cores = std::max(estimate_.cores, static_cast<int>(cores));
    float start = later_start_;
    if (starts_job(index)) {
      estimate_.crossing += costs_.job;
      round_.assign(cores, estimate_.npu);
      start = costs_.layer;
      later_start_ = prefetches(index) ? costs_.prefetched_layer : costs_.layer;
    }
    // Each core waits for all weights.
    const int64_t weights =
        step.op.type == fb::Op::Conv ? program_.view(step.inputs[1]).bytes() : 0;
    const float streaming = static_cast<float>(weights * static_cast<int64_t>(cores)) /
                            costs_.weight_bytes_per_microsecond;
    for (size_t core = 0; core < cores; ++core) {
      const float alone =
          code.shares.empty() ? code.microseconds : code.shares[core].microseconds();
      if (alone > 0) round_[core] += std::max(start, streaming) + alone - costs_.layer;
    }
    estimate_.npu = std::ranges::max(round_);
    if (guard_.looks_at(index))
      estimate_.crossing += costs_.moving(program_.view(step.outputs[0]).bytes());
  }

  // In the second frame, which finds the caches as every later one does.
  int64_t synced_bytes() const {
    int64_t bytes = 0;
    npu::SharedArena arena(std::make_unique<CountingBuffer>(program_.plan().arena_bytes, bytes));
    for (int frame = 0; frame < 2; ++frame) {
      bytes = 0;
      for (size_t step = 0; step < steps_.size(); ++step) {
        if (on_npu(step)) {
          const npu::StepCode& code = *program_.npu_code(step);
          for (const npu::Reach& reach : code.reach()) {
            if (!npu::in_arena(reach.base)) continue;
            reach.written ? arena.npu_writes(code.arena_range(reach))
                          : arena.npu_reads(code.arena_range(reach));
          }
          if (guard_.looks_at(step)) arena.cpu_reads(result_range(step));
          continue;
        }
        for (const uint32_t tensor : steps_[step]->inputs)
          arena.cpu_reads(program_.arena_range(tensor));
        program_.view(steps_[step]->outputs[0]).is_dense()
            ? arena.cpu_overwrites(result_range(step))
            : arena.cpu_updates(result_range(step));
      }
    }
    return bytes;
  }

  const Program& program_;
  const std::vector<std::unique_ptr<fb::StepT>>& steps_;
  HalfGuard guard_;
  std::vector<size_t> pauses_;
  partition::FrameCosts costs_;
  Estimate estimate_;
  float later_start_ = 0;      // of each layer after the job's first
  std::vector<double> round_;  // when each core will be done with it
};

}  // namespace

Estimate estimate_frame(const Program& program) { return Estimator(program).run(); }

int64_t multiplies_of(const Program& program, const fb::StepT& step) {
  return partition::multiplies_of(step.op, views_of(program, step.inputs),
                                  program.view(step.outputs[0]));
}

}  // namespace knap::tools
