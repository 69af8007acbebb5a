#include "targets/rk3588/encoder/emit.h"

#include "targets/rk3588/encoder/cost_model.h"
#include "targets/rk3588/encoder/encode.h"

namespace knap::rk3588 {
namespace {

struct Work {
  int64_t macs = 0;
  int64_t bytes = 0;
};

Work work_of(const Layer& layer) {
  Work work{0, layer.in[0].bytes() + layer.out.bytes()};
  if (layer.op.type == fb::Op::Conv)
    work.macs = layer.out.shape.count() * layer.in[1].shape.count(1, 4);
  return work;
}

// A run of NPU steps between CPU steps costs a job of its own. It goes back to the CPU if it is
// quicker there, unless it holds a real part of the model's multiplies: the CPU has other work.
void undo_short_trips(fb::ModelT& model, const std::vector<Work>& work) {
  constexpr int64_t kSmallShare = 200;
  int64_t all_macs = 0;
  for (const Work& step : work) all_macs += step.macs;
  // All such runs together stay below a few percent.
  int64_t allowance = all_macs / 50;
  for (size_t first = 0, end = 0; first < work.size(); first = end + 1) {
    Work run;
    float on_npu = cost::kJob;
    for (end = first; end < work.size() && model.steps[end]->npu != nullptr; ++end) {
      run = {run.macs + work[end].macs, run.bytes + work[end].bytes};
      on_npu += model.steps[end]->npu->microseconds;
    }
    if (run.macs > std::min(all_macs / kSmallShare, allowance) ||
        cost::on_cpu(run.macs, run.bytes) >= on_npu)
      continue;
    allowance -= run.macs;
    for (size_t step = first; step < end; ++step) {
      model.steps[step]->npu = nullptr;
      model.steps[step]->cpu_reason = "it is quicker on the CPU than the trip to the NPU and back";
    }
  }
}

}  // namespace

void emit(fb::ModelT& model, FunctionRef<const std::byte*(uint64_t)> constant_at,
          bool proven_only) {
  const auto operand = [&](uint32_t index) {
    const fb::TensorT& tensor = *model.tensors[index];
    return operand_of(tensor,
                      tensor.space == fb::Space::Constant ? constant_at(tensor.offset) : nullptr);
  };
  // Far above any real model, and low enough that encoding takes seconds.
  constexpr size_t kMaxTasks = 65536;
  size_t tasks = 0;
  std::vector<Work> work;
  for (const auto& step : model.steps) {
    Layer layer{step->op, {}, operand(step->outputs[0]), proven_only};
    for (const uint32_t input : step->inputs) layer.in.push_back(operand(input));
    work.push_back(work_of(layer));
    try {
      need(model.arena_bytes <= INT32_MAX,
           "the model's working memory is too large for the NPU's 32-bit addresses");
      need(tasks < kMaxTasks, "the layers before it reach the limit of ", kMaxTasks, " NPU tasks");
      step->npu = std::make_unique<fb::NpuCodeT>(encode(layer));
      tasks += step->npu->tasks.size();
    } catch (const Unsupported& reason) {
      step->npu = nullptr;
      step->cpu_reason = reason.what();
    }
  }
  undo_short_trips(model, work);
}

}  // namespace knap::rk3588
