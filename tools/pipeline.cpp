#include "tools/pipeline.h"

#include "compiler/ir/verify.h"
#include "compiler/passes/passes.h"
#include "compiler/plan/assemble.h"
#include "quantize/flow.h"
#include "quantize/rewrite/adopt.h"
#include "quantize/rewrite/rewrite.h"
#include "targets/cpu/cpu_target.h"
#include "targets/rk3588/rk3588_target.h"

namespace knap::tools {
namespace {

Precision choose_precision(const CompileOptions& options, bool has_scales, Log& log) {
  const bool calibrated = !options.calibration.empty() || !options.load_ranges.empty();
  const bool on_cpu = options.target == "cpu";
  const Precision precision = options.precision.value_or(
      calibrated || has_scales ? Precision::kInt8 : (on_cpu ? Precision::kFp32 : Precision::kFp16));
  require(precision != Precision::kInt8 || calibrated || has_scales,
          "--precision int8 needs sample inputs; add --calibration with a folder or list of "
          "pictures or .npy files");
  const bool calibrates = precision == Precision::kInt8 && !has_scales;
  require(
      calibrates ||
          (!options.max_error && options.load_ranges.empty() && options.save_ranges.empty()),
      "--max-error, --save-ranges and --load-ranges are for calibrated INT8, but ",
      has_scales
          ? "the model is quantised already; leave them out"
          : "the precision is not int8; add --calibration and drop --precision, or leave them out");
  require(!options.max_error || !options.calibration.empty(),
          "--max-error needs samples to measure the error on; add --calibration");
  require(options.layer_precisions.empty() || !has_scales || precision != Precision::kInt8,
          "--layer-precision cannot change a model that is quantised already; compile the float "
          "model with --calibration");
  if (calibrated && precision == Precision::kInt8 && has_scales)
    log.note("--calibration is not used, as the model is quantised already");
  return precision;
}

std::unique_ptr<Target> make_target(const CompileOptions& options, Precision precision) {
  if (options.target == "cpu")
    return std::make_unique<cpu::CpuTarget>(precision == Precision::kFp16);
  require(options.target == "rk3588", "there is no back end for '", options.target,
          "'; the targets are rk3588, and cpu, which runs on any board");
  return std::make_unique<rk3588::Rk3588Target>(precision, options.proven_only);
}

}  // namespace

Compiled compile(const CompileOptions& options, Log& log) {
  ir::Graph graph;
  const auto stage = [&](const std::string& name, const auto& change) {
    change(graph);
    in_context([&] { return "internal error after stage '" + name + "'"; },
               [&] { ir::verify(graph); });
    if (options.after_stage) options.after_stage(name, graph);
  };

  // Only a ranges file needs it, and it takes a pass over all weights.
  std::unique_ptr<import::Identity> source;
  if (!options.load_ranges.empty() || !options.save_ranges.empty())
    source = std::make_unique<import::Identity>(options.image);
  stage("import", [&](ir::Graph& g) {
    g = import::import_onnx(options.model, options.import, log, source.get());
  });
  stage("image inputs", [&](ir::Graph& g) { import::make_image_inputs(g, options.image); });
  const bool has_scales = quantize::is_quantized(graph);
  const Precision precision = choose_precision(options, has_scales, log);
  const std::unique_ptr<Target> target = make_target(options, precision);
  if (has_scales && precision == Precision::kInt8) stage("pin scales", quantize::pin_scales);
  target->optimizes = !options.no_optimize;
  if (target->optimizes) {
    stage("merge views", passes::merge_views);
    stage("find activations", passes::find_activations);
    stage("hoist to convolutions", passes::hoist_to_conv);
    stage("fold into convolutions", passes::fold_into_conv);
    stage("fold scalars", passes::fold_scalars);
    stage("fuse padding", passes::fuse_padding);
    stage("fuse focus", passes::fuse_focus);
    stage("fuse activations", passes::fuse_activations);
  }
  // INT8 needs it to pad an image rightly.
  if (target->optimizes || precision == Precision::kInt8)
    stage("prepare", [&](ir::Graph& g) { target->prepare(g); });
  // `knapper analyze` takes this graph as its reference.
  const auto show_equalized = [&](const ir::Graph& g) {
    if (options.after_stage) options.after_stage("equalize", g);
  };
  const quantize::FlowOptions flow{{options.calibration, options.image, options.ranges,
                                    options.quick, show_equalized, options.all_samples},
                                   options.layer_precisions,
                                   options.max_error,
                                   options.load_ranges,
                                   options.save_ranges,
                                   source.get()};
  quantize::LayerPrecisions layers;
  passes::MeasuredPeaks measured;
  if (precision == Precision::kInt8 && has_scales) {
    stage("quantize", [](ir::Graph& g) { g = quantize::pinned_to_int8(g); });
  } else if (precision == Precision::kInt8) {
    stage("quantize", [&](ir::Graph& g) { layers = quantize::quantize(g, *target, flow, log); });
  } else {
    layers = quantize::float_precisions(graph, *target, precision, flow, log, measured);
  }
  stage("lower", [&](ir::Graph& g) {
    target->use_fp16(g, quantize::layers_in(layers, Precision::kFp16), measured);
    target->lower(g);
  });

  plan::Assembly assembly = target->assemble(graph);
  assembly.model.target = target->name();
  graph = {};
  const int64_t peak_live_bytes = assembly.peak_live_bytes;
  return {plan::write_blob(std::move(assembly)), peak_live_bytes};
}

}  // namespace knap::tools
