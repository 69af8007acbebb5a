// The compiler's stages, in order.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "compiler/import/image_inputs.h"
#include "compiler/import/importer.h"
#include "compiler/target.h"
#include "quantize/flow.h"
#include "targets/registry.h"

namespace knap::tools {

using knap::Precision;

inline constexpr std::string_view kPinStage = "pin scales";
// After it, the graph is the float one that all later values refer to.
inline constexpr std::string_view kReferenceStage = "calibrate";
inline constexpr std::string_view kLastStage = "share between cores";

struct CompileOptions {
  std::string model;
  std::string target{targets::default_chip().npu.name};
  bool proven_only = false;
  int cores = 1;
  bool no_optimize = false;  // for tests, and for finding a pass at fault
  std::optional<Precision> precision;
  std::string calibration;
  quantize::RangeMethod ranges = quantize::RangeMethod::kMse;
  bool quick = false;
  bool all_samples = false;
  std::map<std::string, Precision> layer_precisions;
  std::optional<double> max_error;
  bool pure_int8 = false;
  std::string load_ranges, save_ranges;
  import::Options import;
  // By input, as in `import`: its shapes in further plans. All that have any have as many.
  std::map<std::string, std::vector<Shape>> more_shapes;
  import::ImageOptions image;
  // Sees the graph after each stage.
  std::function<void(std::string_view stage, const ir::Graph& graph)> after_stage;
  quantize::AfterTrial after_trial;
};

struct Compiled {
  Buffer blob;
  int64_t peak_live_bytes = 0;
  quantize::Repair repair = {};
  std::vector<ir::ValueId> step_results;  // in the graph after the last stage
};

Compiled compile(const CompileOptions& options, Log& log);

// Its parts for a graph that has its types: the stages after the quantiser's,
void lower(ir::Graph& graph, const Target& target, const LayerNames& fp16_layers = {});
// then the memory plan and the NPU's commands.
plan::Assembly assemble(ir::Graph& graph, const Target& target);

}  // namespace knap::tools
