#include "quantize/flow.h"

#include "compiler/text.h"
#include "quantize/samples/data_checks.h"
#include "quantize/samples/non_finite.h"
#include "quantize/samples/sample_order.h"
#include "quantize/samples/screening.h"
#include "quantize/scheme/ranges_file.h"
#include "quantize/search/mixed.h"

namespace knap::quantize {
namespace {

Calibration data_for(const ir::Graph& graph, const Options& options, Log& log) {
  return {ordered_samples(options.calibration, graph, options.image, log), options.image};
}

void report(const std::vector<OutputError>& errors, const Trial& trial,
            std::optional<double> max_error, Log& log) {
  for (const OutputError& output : errors) {
    log.note(join_text(output.part, ": ", rounded_text(output.error),
                       " from float (relative RMS on the worst of ", trial.sample_count(),
                       " sample(s); ", rounded_text(output.average), " on average)"));
  }
  if (errors.empty() || max_error) return;
  const OutputError worst = std::ranges::max(errors, {}, &OutputError::average);
  if (worst.average <= kFarError) return;
  log.warn(join_text("THE INT8 MODEL IS NOT CLOSE TO FLOAT: ", worst.part, " is off by ",
                     rounded_text(100 * worst.average), "%, most with ", worst.sample,
                     ". Check --mean, --std, --color and the samples. Then add --max-error 0.1 to "
                     "move the layers at fault out of INT8, or find them with `knapper analyze`"));
}

void report_moves(const ir::Graph& graph, const LayerPrecisions& before,
                  const LayerPrecisions& after, Log& log) {
  std::vector<std::string> flags;
  for (const std::string& name : layer_names(graph)) {
    if (before.at(name) != after.at(name))
      flags.push_back(" --layer-precision " +
                      shell_word(name + "=" + precision_name(after.at(name))));
  }
  log.note(join_text("--max-error moved ", flags.size(), " of ", after.size(),
                     " layer(s) out of INT8", flags.empty() ? "" : ":", joined(flags, "")));
}

// Settles what depends on samples: overflow, and the layers that --max-error moves.
void try_out(const ir::Graph& graph, Scheme& scheme, LayerPrecisions& layers,
             const BackEnd& back_end, const Calibration& data, const Trial& trial,
             const FlowOptions& options, Log& log) {
  std::optional<LayerNames> found;
  const auto overflowing = [&]() -> const LayerNames& {
    if (!found) found = overflowing_layers(graph, data, log);
    return *found;
  };
  if (!layers_in(layers, Precision::kFp16).empty()) avoid_overflow(layers, overflowing(), log);
  std::vector<OutputError> errors = errors_with(graph, scheme, layers, back_end, trial);
  const LayerPrecisions before = layers;
  if (options.max_error && worst_of(errors).error > *options.max_error) {
    LayerPrecisions outside;
    for (const std::string& name : layers_in(layers, Precision::kInt8)) {
      if (options.layer_precisions.contains(name)) continue;
      outside[name] = back_end.target.traits().has_fp16 && !overflowing().contains(name)
                          ? Precision::kFp16
                          : Precision::kFp32;
    }
    layers = meet_error(graph, scheme, layers, outside, back_end, trial, *options.max_error, log);
    // So that a layer which had to skip FP16 gets its note.
    for (auto& [name, precision] : layers) {
      if (back_end.target.traits().has_fp16 && precision != before.at(name))
        precision = Precision::kFp16;
    }
    avoid_overflow(layers, found.value_or(LayerNames{}), log);
    errors = errors_with(graph, scheme, layers, back_end, trial);
  }
  if (options.max_error) report_moves(graph, before, layers, log);
  report(errors, trial, options.max_error, log);
}

}  // namespace

Choices choose_int8(ir::Graph& graph, const BackEnd& back_end, const FlowOptions& options,
                    Log& log) {
  LayerPrecisions layers =
      choose_precisions(graph, back_end.target, Precision::kInt8, options.layer_precisions);
  std::optional<RangesFile> file;
  if (!options.load_ranges.empty() || !options.save_ranges.empty())
    file.emplace(*options.source, graph, options.in_npu_form);
  Calibration data;
  std::optional<Trial> trial;
  if (!options.calibration.calibration.empty()) {
    const Options& given = options.calibration;
    data = screened_samples(given.calibration, graph, given.image, given.all_samples, log);
    trial.emplace(graph, data, quick_trial_size(graph));
  }

  Scheme scheme;
  if (options.load_ranges.empty()) {
    check_weights(graph, float_layers_of(graph, layers));
    check_samples(graph, data, trial.value(), log);
    Statistics statistics;
    scheme = make_scheme(graph, data, back_end, options.calibration, log, &statistics);
    check_statistics(graph, statistics, log);
  } else {
    LayerPrecisions asked = options.layer_precisions;
    scheme = file->read(options.load_ranges, graph, asked, data, log);
    layers = choose_precisions(graph, back_end.target, Precision::kInt8, asked);
  }
  if (trial) try_out(graph, scheme, layers, back_end, data, *trial, options, log);

  scheme.float_layers = float_layers_of(graph, layers);
  if (!options.save_ranges.empty()) file->write(options.save_ranges, graph, scheme, layers);
  return {std::move(layers), std::move(scheme)};
}

Choices choose_floats(const ir::Graph& graph, const Target& target, Precision usual,
                      const FlowOptions& options, Log& log) {
  Choices choices{choose_precisions(graph, target, usual, options.layer_precisions)};
  if (options.calibration.calibration.empty()) return choices;
  if (layers_in(choices.layers, Precision::kFp16).empty()) {
    log.note("--calibration is not used, as every layer is FP32");
  } else {
    choices.peaks = measure_peaks(graph, data_for(graph, options.calibration, log), log);
  }
  return choices;
}

}  // namespace knap::quantize
