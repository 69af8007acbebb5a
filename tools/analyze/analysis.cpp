#include "tools/analyze/analysis.h"

#include <chrono>
#include <cmath>

#include "compiler/text.h"
#include "quantize/analysis/ranking.h"
#include "quantize/samples/samples.h"
#include "quantize/samples/screening.h"
#include "quantize/search/tradeoffs.h"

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
  const std::vector<io::Array> inputs = quantize::read_inputs(data, data.samples[0], plan.inputs);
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

std::string precision_flag(const std::string& layer, Precision precision) {
  return "--layer-precision " + shell_word(layer + "=" + quantize::precision_name(precision));
}

// What only the quantiser's own trials can tell.
struct Findings {
  quantize::Verdict outputs;
  std::map<std::string, double> harms;
  quantize::LayerPrecisions wide;
  std::vector<Choice> choices;
};

Findings try_out(const ir::Graph& graph, quantize::Choices& built, const quantize::Bench& bench,
                 const quantize::Calibration& data, const std::string& command, Log& log) {
  constexpr int kEffort = 4;
  Findings findings{bench.judge(graph, built.scheme, built.layers)};
  std::vector<std::string> names = quantize::layer_names(graph);
  std::erase_if(names, [&](const std::string& name) {
    return built.layers.at(name) != Precision::kInt8 && !built.repair.layers.contains(name);
  });
  findings.wide = quantize::wide_precisions(graph, bench.back_end.target, data, log);
  const auto harms = quantize::measure_harms(graph, built.scheme, names, bench, kEffort, log);
  for (const auto& [name, harm] : harms) findings.harms[name] = std::sqrt(harm);
  for (quantize::Tradeoff& way : quantize::find_tradeoffs(graph, built.scheme, built.layers, harms,
                                                          findings.wide, bench, log)) {
    Choice choice{way.widened.size(), way.microseconds, std::sqrt(way.harm), command};
    for (const std::string& name : names) {
      const Precision precision =
          way.widened.contains(name) ? way.widened[name] : built.layers.at(name);
      if (precision != Precision::kInt8 && choice.widened > 0)
        choice.command += " " + precision_flag(name, precision);
    }
    findings.choices.push_back(std::move(choice));
  }
  return findings;
}

// The model that ships does not give the values that its ranked outputs are picked from.
quantize::Verdict judge_unranked(ir::Graph reference, const ir::Graph& lowered,
                                 const quantize::Calibration& data) {
  const ir::Graph judged = quantize::with_judged_outputs(reference);
  std::vector<std::string> ranked;
  for (ir::Port port : reference.take_outputs()) {
    port.name = quantize::output_title(port.name);
    if (std::ranges::count(judged.outputs(), port.name, &ir::Port::name) == 0)
      ranked.push_back(port.name);
    reference.add_output(port);
  }
  quantize::Verdict verdict = quantize::Trial(reference, data, data.samples.size()).judge(lowered);
  const auto is_ranked = [&](const auto& entry) {
    return std::ranges::any_of(
        ranked, [&](const std::string& name) { return entry.part.starts_with(name); });
  };
  std::erase_if(verdict.errors, is_ranked);
  std::erase_if(verdict.losses, is_ranked);
  return verdict;
}

std::vector<AnalyzedLayer> with_steps(std::vector<quantize::LayerError> errors,
                                      const Compiled& compiled, const std::vector<Layer>& steps,
                                      const Findings& findings, bool mendable) {
  const std::vector<ir::ValueId>& results = compiled.step_results;
  std::vector<AnalyzedLayer> layers;
  for (quantize::LayerError& found : errors) {
    const auto result = std::ranges::find(results, found.value);
    Layer step = result != results.end() ? steps[result - results.begin()]
                                         : Layer{found.name, fb::EnumNameOp(found.op),
                                                 to_text(found.type.type), "", found.type.shape};
    layers.push_back({std::move(found), layers.size(), std::move(step)});
    AnalyzedLayer& layer = layers.back();
    const quantize::LayerError& error = layer.error;
    if (error.op != fb::Op::Conv || !mendable) continue;
    layer.repaired = compiled.repair.layers.contains(error.name);
    if (findings.harms.contains(error.name)) layer.harm = findings.harms.at(error.name);
    if (error.type.type == Type::F16 && !layer.repaired)
      layer.mend = precision_flag(error.name, Precision::kFp32);
    if (layer.harm && !layer.repaired)
      layer.mend = precision_flag(error.name, findings.wide.at(error.name));
  }
  std::ranges::stable_sort(layers, std::greater{}, [](const AnalyzedLayer& layer) {
    return std::pair(layer.harm, layer.error.own);
  });
  return layers;
}

}  // namespace

const Choice* Analysis::advice() const {
  constexpr double kClearly = 0.75;
  const auto found = std::ranges::find_if(
      choices, [&](const Choice& choice) { return choice.harm < kClearly * choices[0].harm; });
  return found == choices.end() ? nullptr : &*found;
}

Analysis analyze(CompileOptions options, size_t samples, const std::string& command, Log& log) {
  options.more_shapes.clear();
  ir::Graph reference, lowered;
  bool has_own_scales = false;
  options.after_stage = [&](std::string_view stage, const ir::Graph& graph) {
    if (stage == kPinStage) has_own_scales = true;
    if (stage == kReferenceStage) reference = graph;
    if (stage == kLastStage) lowered = graph;
  };
  const auto few_of = [&](const quantize::Calibration& all) {
    return quantize::Calibration{quantize::samples_to_measure(all, samples), options.image};
  };
  std::optional<Findings> findings;
  options.after_trial = [&](const ir::Graph& graph, quantize::Choices& built,
                            const quantize::Calibration& all, const quantize::BackEnd& back_end) {
    findings = try_out(graph, built, {graph, few_of(all), back_end, samples}, all, command, log);
  };
  CompilerLog compiler_log(log);
  const Compiled compiled = compile(options, compiler_log);
  const auto program = program_of(Model::from_memory(compiled.blob.bytes()));
  const quantize::Calibration data = few_of(quantize::screened_samples(
      options.calibration, reference, options.image, options.all_samples, compiler_log));
  if (!findings) findings = {judge_unranked(reference, lowered, data)};
  auto errors = quantize::measure_errors(reference, std::move(lowered), data, log);
  std::vector<Layer> steps = timed_steps(program, data);
  return {options.model,
          program->model().target(),
          data.samples.size(),
          findings->outputs,
          with_steps(std::move(errors), compiled, steps, *findings, !has_own_scales),
          steps,
          findings->choices};
}

}  // namespace knap::tools
