#include "tools/pipeline.h"

#include "compiler/forms/forms.h"
#include "compiler/ir/verify.h"
#include "compiler/partition/conversions.h"
#include "compiler/partition/cores.h"
#include "compiler/partition/partition.h"
#include "compiler/partition/runs.h"
#include "compiler/passes/passes.h"
#include "quantize/flow.h"
#include "quantize/rewrite/adopt.h"
#include "quantize/rewrite/parts.h"
#include "quantize/rewrite/rewrite.h"
#include "quantize/scheme/ranges_file.h"
#include "runtime/model.h"
#include "targets/cpu/cpu_target.h"
#include "targets/cpu/requant.h"
#include "targets/rockchip/rockchip_target.h"
#include "tools/common/estimate.h"

namespace knap::tools {
namespace {

Precision choose_precision(const CompileOptions& options, bool has_scales, Log& log) {
  const bool calibrated = !options.calibration.empty() || !options.load_ranges.empty();
  const bool on_cpu = options.target == kCpuTarget;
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
  require(!options.pure_int8 || precision == Precision::kInt8,
          "--pure-int8 is for INT8; add --calibration and drop --precision, or leave it out");
  require(!options.max_error || !options.calibration.empty(),
          "--max-error needs samples to measure the error on; add --calibration");
  require(options.layer_precisions.empty() || !has_scales || precision != Precision::kInt8,
          "--layer-precision cannot change a model that is quantised already; compile the float "
          "model with --calibration");
  if (calibrated && precision == Precision::kInt8 && has_scales)
    log.note("--calibration is not used, as the model is quantised already");
  return precision;
}

std::unique_ptr<const Target> make_target(const CompileOptions& options, Precision precision) {
  require(options.cores == 1 || options.target != kCpuTarget,
          "--cores counts NPU cores, and the target is cpu; leave it out, and give the runtime "
          "more threads");
  if (options.target == kCpuTarget)
    return std::make_unique<cpu::CpuTarget>(precision == Precision::kFp16, !options.no_optimize);
  const rockchip::Chip* chip = targets::find_chip(options.target);
  require(chip != nullptr, targets::why_unsupported(options.target));
  require(precision == Precision::kInt8 || chip->arithmetic.has_fp16, "the ", chip->npu.title,
          "'s NPU can be used in INT8 only, ",
          options.precision ? "so drop --precision and give" : "which needs",
          " sample inputs: add --calibration with a folder or list of pictures or .npy files. To "
          "run in float without the NPU, use --target cpu");
  require(options.cores <= chip->npu.cores, "--cores ", options.cores, ": the ", chip->npu.title,
          " has ", chip->npu.cores, " NPU core(s) that can be used");
  require(
      options.cores == 1 || !options.proven_only,
      "one frame on several cores is not proven on silicon; leave out --cores or --proven-only");
  return std::make_unique<rockchip::RockchipTarget>(*chip, options.proven_only,
                                                    !options.no_optimize, options.cores);
}

// What the stages hand on.
struct Build {
  const CompileOptions& options;
  Log& log;
  ir::Graph graph;
  quantize::Handover* handover = nullptr;  // with several plans
  std::unique_ptr<import::Identity> source;
  bool has_scales = false;  // the model comes quantised
  bool in_npu_form = false;
  Precision precision = Precision::kFp32;
  std::unique_ptr<const Target> own_target;
  const Target* target = nullptr;
  quantize::Scheme int8;
  quantize::Repair repair;
  partition::Fp16Wishes fp16;
  partition::HalfScalings halves;

  const Target::Traits& traits() const { return target->traits(); }
};

struct Stage {
  std::string_view name;
  bool (*applies)(const Build& build);
  void (*run)(Build& build);
};

bool always(const Build& /*build*/) { return true; }
bool optimizing(const Build& b) { return b.traits().optimizes; }
bool in_int8(const Build& b) { return b.precision == Precision::kInt8; }
bool adopting(const Build& b) { return in_int8(b) && b.has_scales; }
bool calibrating(const Build& b) { return in_int8(b) && !b.has_scales; }
bool for_npu(const Build& b) { return b.traits().has_npu; }
bool optimizing_for_npu(const Build& b) { return optimizing(b) && for_npu(b); }

bool in_npu_form(const Build& b) { return b.in_npu_form; }
bool with_halves(const Build& b) { return optimizing_for_npu(b) && !b.fp16.layers.empty(); }

template <auto Pass>
void for_target(Build& b) {
  Pass({b.graph, *b.target, b.fp16});
}

template <auto Pass>
void on_graph(Build& b) {
  Pass(b.graph);
}

void read_model(Build& b) {
  // Only a ranges file needs it, and it takes a pass over all weights.
  if (!b.options.load_ranges.empty() || !b.options.save_ranges.empty() || b.handover != nullptr)
    b.source = std::make_unique<import::Identity>(b.options.image);
  b.graph = import::import_onnx(b.options.model, b.options.import, b.log, b.source.get());
}

// What is left to choose depends on what the model holds.
void take_images(Build& b) {
  import::make_image_inputs(b.graph, b.options.image);
  b.has_scales = quantize::is_quantized(b.graph);
  b.precision = choose_precision(b.options, b.has_scales, b.log);
  b.own_target = make_target(b.options, b.precision);
  b.target = b.own_target.get();
  // A ranges file's tensors and tuned weights are those of one form.
  b.in_npu_form = b.options.load_ranges.empty()
                      ? optimizing_for_npu(b) && !b.has_scales && b.precision != Precision::kFp32
                      : quantize::is_for_npu_form(b.options.load_ranges);
}

void pack_stem(Build& b) {
  passes::pack_stem(b.graph, for_npu(b) && b.precision != Precision::kFp32);
}

void unfuse_for_target(Build& b) {
  const std::set<ir::ValueId> needed = partition::values_before_layers(b.graph);
  passes::unfuse_activations(b.graph, [&](const ir::Node& conv) {
    const fb::Function& activation = conv.as<fb::ConvT>()->activation;
    const bool is_half = b.precision == Precision::kFp16 || b.fp16.include(conv);
    // A table would lose a last layer's small probabilities.
    const bool ends_in_probabilities =
        is_half && activation.kind() == fb::UnaryKind::Sigmoid && !needed.contains(conv.outputs[0]);
    return ends_in_probabilities || !b.target->fuses(activation, is_half ? Type::F16 : Type::I8);
  });
}

double frame_time(ir::Graph& graph, const Target& target) {
  const Buffer blob = plan::write_blob(assemble(graph, target), target.traits().name);
  return estimate_frame(Model(open_container(blob.bytes()), nullptr).programs().front()).frame();
}

void calibrate(Build& b) {
  const CompileOptions& o = b.options;
  const quantize::FlowOptions flow{{o.calibration, o.image, o.ranges, o.quick, o.all_samples},
                                   o.layer_precisions,
                                   o.max_error,
                                   o.pure_int8,
                                   o.load_ranges,
                                   o.save_ranges,
                                   b.source.get(),
                                   b.in_npu_form,
                                   o.after_trial,
                                   b.handover};
  // The CPU's own arithmetic runs much quicker than the twins.
  const cpu::CpuTarget cpu(false, for_npu(b) || optimizing(b));
  const quantize::BackEnd back_end{
      *b.target, [&](ir::Graph& graph, const LayerNames& fp16) { lower(graph, *b.target, fp16); },
      [&](ir::Graph& graph) { lower(graph, cpu); },
      [&](ir::Graph& graph) { return frame_time(graph, *b.target); }};
  quantize::Choices choices;
  if (calibrating(b)) choices = quantize::choose_int8(b.graph, back_end, flow, b.log);
  if (!in_int8(b)) choices = quantize::choose_floats(b.graph, *b.target, b.precision, flow, b.log);
  b.repair = choices.repair;
  b.int8 = std::move(choices.scheme);
  b.fp16 = {quantize::layers_in(choices.layers, Precision::kFp16), std::move(choices.peaks)};
  b.graph.mark_as_reference();
}

void to_int8(Build& b) {
  b.graph = b.has_scales ? quantize::pinned_to_int8(b.graph)
                         : quantize::to_int8(b.graph, std::exchange(b.int8, {}));
}

void share_between_cores(Build& b) {
  if (b.traits().cores > 1) partition::share_between_cores(b.graph, b.traits());
}

constexpr Stage kStages[] = {
    {"import", always, read_model},
    {"image inputs", always, take_images},
    {kPinStage, adopting, on_graph<quantize::pin_scales>},

    {"keep pixels exact", in_npu_form, on_graph<passes::keep_pixels_exact>},
    {"merge views", optimizing, on_graph<passes::merge_views>},
    {"find activations", optimizing, on_graph<passes::find_activations>},
    {"hoist over pixel moves", optimizing, on_graph<passes::hoist_over_pixel_moves>},
    {"hoist to convolutions", optimizing, on_graph<passes::hoist_to_conv>},
    {"merge views again", optimizing, on_graph<passes::merge_views>},
    {"fold into convolutions", optimizing, on_graph<passes::fold_into_conv>},
    {"fold scalars", optimizing, on_graph<passes::fold_scalars>},
    {"fuse padding", optimizing, on_graph<passes::fuse_padding>},
    {"fuse focus", optimizing, on_graph<passes::fuse_focus>},
    {"fuse activations", optimizing, on_graph<passes::fuse_activations>},

    // INT8 needs it to pad an image rightly.
    {"pack stem", [](const Build& b) { return optimizing(b) || in_int8(b); }, pack_stem},
    {"chain wide pools", [](const Build& b) { return for_npu(b) && (optimizing(b) || in_int8(b)); },
     [](Build& b) { passes::chain_wide_pools(b.graph, b.traits().pool_window); }},
    {"fold sums", in_npu_form, on_graph<passes::fold_sums>},
    {"unfuse activations", for_npu, unfuse_for_target},
    {"unfuse last curves", calibrating, on_graph<quantize::unfuse_last_curves>},
    {"slice before functions", calibrating, on_graph<quantize::slice_before_functions>},
    {kReferenceStage, always, calibrate},
    {"quantize", in_int8, to_int8},

    // From here on, the quantiser's trials run them too.
    {"unfuse FP16 activations", [](const Build& b) { return for_npu(b) && !b.fp16.layers.empty(); },
     unfuse_for_target},
    {"weigh probabilities", optimizing, on_graph<passes::weigh_probabilities>},
    {"fuse rows", optimizing, on_graph<passes::fuse_rows>},
    {"share views", optimizing_for_npu, on_graph<passes::share_views>},
    {"hoist into dense layers", with_halves, for_target<forms::hoist_into_dense_layers>},
    {"fit convolutions", optimizing_for_npu, for_target<forms::fit_convolutions>},
    {"postpone spreads", optimizing_for_npu, for_target<forms::postpone_spreads>},
    {"fit pools", optimizing_for_npu, for_target<forms::fit_pools>},
    {"fold channel moves", optimizing_for_npu, for_target<forms::fold_channel_moves>},
    {"fuse FP16 stages", with_halves, for_target<forms::fuse_half_stages>},
    {"spell out broadcasts", optimizing_for_npu, for_target<forms::spell_out_broadcasts>},
    {"extremes as sums", optimizing_for_npu, for_target<forms::extremes_as_sums>},
    // FP16 would change the bytes of a model that comes quantised.
    {"pack products",
     [](const Build& b) {
       return optimizing_for_npu(b) && b.precision != Precision::kFp32 && !b.has_scales;
     },
     for_target<forms::pack_products>},
    {"partition", always,
     [](Build& b) { b.halves = partition::partition(b.graph, *b.target, b.fp16); }},
    {"insert conversions", always,
     [](Build& b) { partition::insert_conversions(b.graph, std::exchange(b.halves, {})); }},
    {"lower for the NPU", for_npu, [](Build& b) { b.target->lower(b.graph); }},
    {"fuse residuals", optimizing, on_graph<passes::fuse_residuals>},
    {"fuse activations again", optimizing, on_graph<passes::fuse_activations>},
    {"lower for the CPU", always, on_graph<cpu::lower_int8_convolutions>},
    {"fuse conversions", optimizing_for_npu, on_graph<passes::fuse_conversions>},
    {"group NPU runs", optimizing_for_npu, on_graph<partition::group_npu_runs>},
    {kLastStage, always, share_between_cores},
};

void run_stages(Build& build) {
  for (const Stage& stage : kStages) {
    if (!stage.applies(build)) continue;
    stage.run(build);
    in_context([&] { return join_text("internal error after stage '", stage.name, "'"); },
               [&] { ir::verify(build.graph); });
    if (build.options.after_stage) build.options.after_stage(stage.name, build.graph);
  }
}

size_t count_more_plans(const CompileOptions& options) {
  constexpr size_t kMostPlans = 32;
  const size_t count = options.more_shapes.empty() ? 0 : options.more_shapes.begin()->second.size();
  require(count < kMostPlans, "--input-shape gives ", count + 1, " sizes, but a file holds ",
          kMostPlans, "; pad the inputs to fewer");
  std::set<std::vector<std::vector<int64_t>>> plans;
  for (size_t plan = 0; plan <= count; ++plan) {
    std::vector<std::vector<int64_t>> sizes;
    for (const auto& [name, shapes] : options.more_shapes) {
      require(shapes.size() == count, "--input-shape gives one input ", count + 1, " sizes and '",
              name, "' ", shapes.size() + 1, "; give each input one size, or one for each plan");
      sizes.push_back(
          (plan == 0 ? options.import.input_shapes.at(name) : shapes[plan - 1]).vector());
    }
    require(plans.insert(sizes).second, "--input-shape gives the same sizes twice; keep one");
  }
  return count;
}

}  // namespace

void lower(ir::Graph& graph, const Target& target, const LayerNames& fp16_layers) {
  const CompileOptions none;
  Log silent;
  Build build{none, silent, std::move(graph)};
  build.target = &target;
  build.precision = Precision::kInt8;
  build.fp16.layers = fp16_layers;
  for (const Stage& stage :
       std::span(std::ranges::find(kStages, "quantize", &Stage::name) + 1, std::end(kStages))) {
    if (stage.applies(build)) stage.run(build);
  }
  graph = std::move(build.graph);
}

plan::Assembly assemble(ir::Graph& graph, const Target& target) {
  plan::Assembly assembly =
      plan::assemble(graph, target.traits().optimizes, target.overhangs(graph));
  target.encode(graph, assembly);
  return assembly;
}

Compiled compile(const CompileOptions& options, Log& log) {
  const size_t more = count_more_plans(options);
  std::optional<quantize::Handover> handover;
  if (more > 0) handover.emplace();
  Compiled compiled;
  std::vector<plan::Assembly> plans;
  std::string target;
  for (size_t plan = 0; plan <= more; ++plan) {
    CompileOptions own = options;
    if (plan > 0) {
      for (const auto& [name, shapes] : options.more_shapes)
        own.import.input_shapes[name] = shapes[plan - 1];
      own.after_stage = nullptr;
    }
    Build build{own, log};
    build.handover = handover ? &*handover : nullptr;
    run_stages(build);
    plans.push_back(assemble(build.graph, *build.target));
    compiled.peak_live_bytes = std::max(compiled.peak_live_bytes, plans.back().peak_live_bytes);
    if (plan > 0) continue;
    compiled.repair = build.repair;
    for (const ir::NodeId node : plans[0].nodes)
      compiled.step_results.push_back(build.graph[node].outputs[0]);
    target = build.traits().name;
  }
  compiled.blob = plan::write_blob(std::move(plans), target);
  return compiled;
}

}  // namespace knap::tools
