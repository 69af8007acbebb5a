#include "runtime/fallback.h"

#include <utility>

namespace knap {
namespace {

// Takes the table out of the convolution, and gives the step that then works on its result in
// place.
std::unique_ptr<fb::StepT> split_off_table(fb::StepT& layer) {
  const std::unique_ptr<fb::NpuFallbackT> fallback = std::move(layer.npu->without_lut);
  fb::ConvT* conv = layer.op.AsConv();
  require(conv != nullptr && conv->npu_requant != nullptr && fallback->code != nullptr &&
              fallback->code->lut.empty(),
          describe(layer), ": its form without the LUT is malformed");
  layer.npu = std::move(fallback->code);
  fb::NpuRequantT& requant = *conv->npu_requant;
  requant.table.clear();
  requant.low = INT32_MIN;
  requant.high = INT32_MAX;
  requant.output = fallback->output;
  auto step = std::make_unique<fb::StepT>();
  step->name = layer.name;
  step->op.Set(fb::LookupT{.bytes = fallback->table});
  step->inputs = step->outputs = layer.outputs;
  return step;
}

}  // namespace

std::shared_ptr<const Program> without_lut(const std::shared_ptr<const Program>& program) {
  const Model& model = program->model();
  Container contents{{}, model.constants(), ~model.fingerprint()};
  contents.model.target = model.target();
  fb::PlanT& plan =
      *contents.model.plans.emplace_back(std::make_unique<fb::PlanT>(program->plan()));
  for (auto& given : std::exchange(plan.steps, {})) {
    fb::StepT& step = *plan.steps.emplace_back(std::move(given));
    if (step.npu == nullptr || step.npu->lut.empty()) continue;
    if (step.npu->without_lut != nullptr) {
      plan.steps.push_back(split_off_table(step));
    } else {
      step.npu = nullptr;
    }
  }
  return program_of(std::make_shared<const Model>(std::move(contents), program, model.kernels()));
}

std::unique_ptr<Executor> start_executor(const std::shared_ptr<const Program>& program, int threads,
                                         const npu::Policy& policy) {
  auto executor = std::make_unique<Executor>(program, threads, policy);
  if (!executor->has_lost_lut()) return executor;
  const std::string finding = executor->warnings().back();
  executor.reset();
  executor = std::make_unique<Executor>(without_lut(program), threads, policy);
  executor->warn(join_text(
      "the NPU's activation table does not work with this kernel, so the CPU applies the "
      "activations "
      "to the NPU's 8-bit sums, which is slower and a little less exact. The check found: ",
      finding.substr(0, finding.rfind(';'))));
  return executor;
}

}  // namespace knap
