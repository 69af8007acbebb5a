#include "quantize/flow.h"

#include "compiler/text.h"
#include "quantize/samples/data_checks.h"
#include "quantize/samples/non_finite.h"
#include "quantize/samples/sample_order.h"
#include "quantize/samples/screening.h"
#include "quantize/scheme/ranges_file.h"
#include "quantize/search/repair.h"

namespace knap::quantize {
namespace {

void report(const Verdict& verdict, const Trial& trial, const FlowOptions& options, Log& log) {
  for (const OutputError& output : verdict.errors) {
    log.note(join_text(output.part, ": ", rounded_text(output.error),
                       " from float (relative RMS on the worst of ", trial.sample_count(),
                       " sample(s); ", rounded_text(output.average), " on average)"));
  }
  for (const Loss& loss : verdict.losses) {
    if (loss.unit != kPlainUnit) log.note(loss.text());
  }
  if (trial.held_back_count() > 0)
    log.note(
        join_text(trial.held_back_count(), " of those samples were held back from the tuning"));
  constexpr double kFar = 2.5;
  if (options.max_error || verdict.share_of(&Limits::tolerable) <= kFar) return;
  const Loss worst = std::ranges::max(
      verdict.losses, {}, [](const Loss& loss) { return loss.figure / loss.limits.tolerable; });
  const bool repairs = !options.pure && options.load_ranges.empty();
  log.warn(join_text(
      "THE INT8 MODEL IS NOT CLOSE TO FLOAT: ", worst.text(), ", most with ",
      verdict.worst_error().sample, ". Check --mean, --std, --color and the samples. Then ",
      options.pure ? "leave out --pure-int8"
                   : (repairs ? "leave out --layer-precision" : "add --max-error 0.1"),
      " to move the layers at fault out of INT8, or find them with `knapper analyze`"));
}

// The flags that would do the same.
void report_moves(const ir::Graph& graph, const LayerPrecisions& before,
                  const LayerPrecisions& after, const char* who, Log& log) {
  std::vector<std::string> flags;
  for (const std::string& name : layer_names(graph)) {
    if (before.at(name) != after.at(name))
      flags.push_back(" --layer-precision " +
                      shell_word(name + "=" + precision_name(after.at(name))));
  }
  log.note(join_text(who, " moved ", flags.size(), " of ", after.size(), " layer(s) out of INT8",
                     flags.empty() ? "" : ":", joined(flags, "")));
}

// Settles what depends on samples: overflow, and the layers that have to leave INT8.
void try_out(const ir::Graph& graph, Choices& choices, const Calibration& data, const Bench& bench,
             Search* search, const FlowOptions& options, Log& log) {
  auto& [layers, scheme, peaks, repaired] = choices;
  if (!layers_in(layers, Precision::kFp16).empty())
    avoid_overflow(layers, overflowing_layers(graph, data, log), log);
  Verdict verdict = bench.judge(graph, scheme, layers);
  const LayerPrecisions before = layers;
  if (options.max_error || (!options.pure && search != nullptr))
    layers = repair({graph, scheme, bench, data, layers, options.layer_precisions,
                     search != nullptr ? search->quickest_time() : 0, options.max_error},
                    verdict, log);
  if (layers != before) {
    repaired.pure_microseconds = bench.frame_time(graph, scheme, before);
    for (const auto& [name, precision] : layers) {
      if (precision != before.at(name)) repaired.layers.insert(name);
    }
    for (const Loss& loss : verdict.losses) {
      if (!options.max_error && loss.figure > loss.limits.wanted)
        log.note("before the repair, " + loss.text());
    }
    verdict = bench.judge(graph, scheme, layers);
  }
  if (Scheme unfinished = scheme; search != nullptr && search->finish(scheme, layers)) {
    const Verdict finished = bench.judge(graph, scheme, layers);
    const bool misses = options.max_error && finished.worst_error().error > *options.max_error;
    misses ? void(scheme = std::move(unfinished)) : void(verdict = finished);
  }
  if (options.max_error || layers != before)
    report_moves(graph, before, layers, options.max_error ? "--max-error" : "the repair", log);
  report(verdict, bench.trial, options, log);
  if (options.after_trial) options.after_trial(graph, choices, data, bench.back_end);
}

Choices take_over(ir::Graph& graph, const Target& target, const FlowOptions& options, Log& log) {
  LayerPrecisions asked;
  Scheme scheme = RangesFile(*options.source, graph, options.in_npu_form)
                      .read(options.handover->ranges_path(), graph, asked, {}, log, Sizes::kAny);
  Choices choices{choose_precisions(graph, target, Precision::kInt8, asked), std::move(scheme)};
  choices.scheme.float_layers = float_layers_of(graph, choices.layers);
  return choices;
}

}  // namespace

Choices choose_int8(ir::Graph& graph, const BackEnd& back_end, const FlowOptions& options,
                    Log& log) {
  if (options.handover != nullptr && options.handover->has_ranges)
    return take_over(graph, back_end.target, options, log);
  Choices choices{
      choose_precisions(graph, back_end.target, Precision::kInt8, options.layer_precisions)};
  Calibration data;
  std::optional<Bench> bench;
  if (const Options& given = options.calibration; !given.calibration.empty()) {
    data = screened_samples(given.calibration, graph, given.image, given.all_samples, log);
    if (!given.quick && options.load_ranges.empty()) hold_back(data);
    bench.emplace(graph, data, back_end, quick_trial_size(graph));
  }

  std::optional<Search> search;
  std::optional<RangesFile> file;
  if (options.source != nullptr) file.emplace(*options.source, graph, options.in_npu_form);
  if (options.load_ranges.empty()) {
    check_weights(graph, float_layers_of(graph, choices.layers));
    check_samples(graph, data, bench.value().trial, log);
    const Bands bands = search.emplace(graph, data, bench.value(), options.calibration, log)
                            .split_layers(choices.layers);
    if (file) file->note_bands(graph, bands);
    choices.scheme = search->make_scheme();
  } else {
    LayerPrecisions asked = options.layer_precisions;
    choices.scheme = file.value().read(options.load_ranges, graph, asked, data, log);
    choices.layers = choose_precisions(graph, back_end.target, Precision::kInt8, asked);
  }
  if (bench) try_out(graph, choices, data, *bench, search ? &*search : nullptr, options, log);

  choices.scheme.float_layers = float_layers_of(graph, choices.layers);
  if (file && !options.save_ranges.empty())
    file->write(options.save_ranges, graph, choices.scheme, choices.layers);
  if (file && options.handover != nullptr) {
    file->write(options.handover->ranges_path(), graph, choices.scheme, choices.layers,
                Sizes::kAny);
    options.handover->has_ranges = true;
  }
  return choices;
}

Choices choose_floats(const ir::Graph& graph, const Target& target, Precision usual,
                      const FlowOptions& options, Log& log) {
  Choices choices{choose_precisions(graph, target, usual, options.layer_precisions)};
  if (options.calibration.calibration.empty()) return choices;
  Handover* handover = options.handover;
  if (handover != nullptr && handover->peaks) return {choices.layers, {}, *handover->peaks};
  if (layers_in(choices.layers, Precision::kFp16).empty()) {
    log.note("--calibration is not used, as every layer is FP32");
  } else {
    choices.peaks = measure_peaks(
        graph,
        ordered_samples(options.calibration.calibration, graph, options.calibration.image, log),
        log);
  }
  if (handover != nullptr) handover->peaks = choices.peaks;
  return choices;
}

}  // namespace knap::quantize
