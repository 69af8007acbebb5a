#include "tools/analyze/analysis.h"

#include <chrono>

#include "compiler/text.h"
#include "quantize/samples/samples.h"
#include "quantize/samples/screening.h"

namespace knap::tools {
namespace {

// Here the samples are used, even where the compiler itself has no need of them. They may be
// screened twice, and what is found is said once.
class CompilerLog : public Log {
 public:
  explicit CompilerLog(Log& log) : log_(log) {}
  void note(const std::string& text) override {
    if (!text.starts_with("--calibration is not used")) log_.note(text);
  }
  void warn(const std::string& text) override {
    if (warnings_.insert(text).second) log_.warn(text);
  }
  void progress(const std::string& task, size_t done, size_t total) override {
    log_.progress(task, done, total);
  }

 private:
  Log& log_;
  std::set<std::string> warnings_;
};

std::vector<Layer> timed_steps(const std::shared_ptr<const Program>& program,
                               const quantize::Calibration& data) {
  using Clock = std::chrono::steady_clock;
  constexpr int kRuns = 3;
  const fb::PlanT& plan = program->plan();
  std::vector<io::Array> inputs;
  for (size_t i = 0; i < plan.inputs.size(); ++i)
    inputs.push_back(quantize::read_sample(data.samples[0][i], *plan.inputs[i], data.image));
  const std::vector<io::Array> outputs = io::arrays_for(plan.outputs);
  std::vector<Layer> steps = layers_of(*program);
  Executor executor(program, 1);
  for (int run = 0; run < kRuns; ++run) {
    Clock::time_point start = Clock::now();
    io::run(executor, inputs, outputs, [&](size_t index, const Call&) {
      const double took = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
      Layer& step = steps[index];
      if (step.device == "cpu")
        step.estimated_us = run == 0 ? took : std::min(step.estimated_us, took);
      start = Clock::now();
    });
  }
  return steps;
}

std::string mend_for(const quantize::LayerError& layer) {
  if (layer.op != fb::Op::Conv || layer.type.type == Type::F32) return "";
  return "--layer-precision " + shell_word(layer.name + "=fp32");
}

std::vector<AnalyzedLayer> with_steps(std::vector<quantize::LayerError> errors,
                                      const std::vector<ir::ValueId>& results,
                                      const std::vector<Layer>& steps, bool mendable) {
  std::vector<AnalyzedLayer> layers;
  for (quantize::LayerError& error : errors) {
    const auto result = std::ranges::find(results, error.value);
    Layer step = result != results.end() ? steps[result - results.begin()]
                                         : Layer{error.name, fb::EnumNameOp(error.op),
                                                 to_text(error.type.type), "", error.type.shape};
    std::string mend = mendable ? mend_for(error) : "";
    layers.push_back({std::move(error), layers.size(), std::move(step), std::move(mend)});
  }
  std::ranges::stable_sort(layers, std::greater{},
                           [](const AnalyzedLayer& layer) { return layer.error.own; });
  return layers;
}

}  // namespace

Analysis analyze(CompileOptions options, size_t samples, Log& log) {
  ir::Graph reference, lowered;
  bool has_own_scales = false;
  options.after_stage = [&](std::string_view stage, const ir::Graph& graph) {
    if (stage == kPinStage) has_own_scales = true;
    if (stage == kReferenceStage) reference = graph;
    if (stage == kLastStage) lowered = graph;
  };
  CompilerLog compiler_log(log);
  const Compiled compiled = compile(options, compiler_log);
  const auto program = program_of(Model::from_memory(compiled.blob.bytes()));
  const quantize::Calibration data{
      quantize::samples_to_measure(
          quantize::screened_samples(options.calibration, reference, options.image,
                                     options.all_samples, compiler_log),
          samples),
      options.image};
  auto outputs = quantize::Trial(reference, data, samples).errors(lowered);
  auto errors = quantize::measure_errors(reference, std::move(lowered), data, log);
  std::vector<Layer> steps = timed_steps(program, data);
  return {options.model,
          program->model().target(),
          data.samples.size(),
          std::move(outputs),
          with_steps(std::move(errors), compiled.step_results, steps, !has_own_scales),
          steps};
}

}  // namespace knap::tools
